#include "tests/fuzz/targets.hpp"

#include <filesystem>
#include <fstream>

namespace {

fuzz::Target& chosen() {
    static fuzz::Target target;
    return target;
}

void write_seeds(const std::filesystem::path& corpus) {
    for (const auto& target : fuzz::targets()) {
        std::filesystem::create_directories(corpus / target.name);
        for (std::size_t at = 0; at < target.seeds.size(); ++at) {
            std::ofstream(corpus / target.name / proto::cat("seed-", at)) << target.seeds[at];
        }
    }
}

} // namespace

/// libFuzzer leaves flags with two dashes to us: `--target=NAME`, or `--seed-corpus=FOLDER` by itself.
extern "C" int LLVMFuzzerInitialize(const int* count, char*** arguments) {
    const std::string_view flag = *count > 1 ? (*arguments)[1] : "";
    if (flag.starts_with("--seed-corpus=")) {
        write_seeds(flag.substr(flag.find('=') + 1));
        std::exit(0);
    }
    for (const auto& target : fuzz::targets()) {
        if (flag == proto::cat("--target=", target.name)) {
            chosen() = target;
            return 0;
        }
    }
    std::fputs("the first argument must be --target=NAME, with a name from targets.cpp\n", stderr);
    std::exit(2);
}

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
    static_cast<void>(chosen().accepts({data, size}));
    return 0;
}
