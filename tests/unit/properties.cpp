#include "tests/fuzz/targets.hpp"
#include "tests/unit/support.hpp"

#include <random>

namespace {

constexpr int inputs_per_target = 2000;

/// Uses only the engine's raw numbers, which are the same with every standard library.
std::string mutate(const Strings& seeds, std::mt19937& random) {
    constexpr auto telling = "\0\1\xff\n\r\x1b \t\\'\"-=*~%$;#[]./:@"sv;
    std::string input = seeds[random() % seeds.size()];
    for (auto edits = 1 + random() % 3; edits > 0; --edits) {
        const std::string& donor = seeds[random() % seeds.size()];
        const std::size_t at = random() % (input.size() + 1);
        const std::size_t length = 1 + random() % 12;
        switch (random() % 5) {
        case 0: input.replace(at, 1, 1, static_cast<char>(random())); break;
        case 1: input.replace(at, 1, 1, telling[random() % telling.size()]); break;
        case 2: input.insert(at, 1, telling[random() % telling.size()]); break;
        case 3: input.insert(at, donor, random() % donor.size(), length); break;
        default: input.erase(at, length);
        }
    }
    return input;
}

} // namespace

TEST_CASE("every parser keeps its properties on mutated input") {
    for (const auto& target : fuzz::targets()) {
        CAPTURE(target.name);
        for (const auto& seed : target.seeds) {
            CHECK_NOTHROW(target.function(seed));
        }
        std::mt19937 random(1);
        int accepted = 0;
        for (int count = 0; count < inputs_per_target; ++count) {
            const std::string input = mutate(target.seeds, random);
            INFO("input: ", proto::printable(input));
            REQUIRE_NOTHROW(accepted += target.accepts(input) ? 1 : 0);
        }
        // The properties are checked only on input that the parser takes.
        CHECK(accepted > inputs_per_target / 100);
    }
}
