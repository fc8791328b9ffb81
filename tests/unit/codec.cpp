#include "proto/messages.hpp"
#include "tests/unit/support.hpp"

#include <fstream>

using namespace proto;

namespace {

struct OldItem {
    std::string name;
    static auto fields(auto& self) { return std::tie(self.name); }
};

struct NewItem {
    std::string name;
    std::uint64_t size = 7;
    static auto fields(auto& self) { return std::tie(self.name, self.size); }
};

template <class Item>
struct Basket {
    std::vector<Item> items;
    std::string after;
    static auto fields(auto& self) { return std::tie(self.items, self.after); }
};

/// The lines of the page's `hex` block, without their comments and spaces.
Strings documented_frames() {
    std::ifstream page(BROKER_DOCS "/development/protocol.md");
    Strings frames;
    std::string line;
    while (std::getline(page, line) && line != "```hex") {
    }
    while (std::getline(page, line) && line != "```") {
        frames.push_back(join(split(line.substr(0, line.find('#')), " "), ""));
    }
    return frames;
}

} // namespace

TEST_CASE("a stored format keeps its defaults for fields that it lacks, and a message may lack none") {
    const std::string stored = encode(Basket<OldItem>{{{"a"}}, "end"});
    const auto read = decode<Basket<NewItem>>(stored, Missing::keeps_default);
    CHECK(read.items.at(0).size == 7);
    CHECK(read.after == "end");
    CHECK_FAILS(decode<Basket<NewItem>>(stored), "ends too early");
}

TEST_CASE("a request survives the wire") {
    Run sent{.kind = Run::Kind::subsystem, .command = "a\0b"s, .terminal = Terminal{"xterm", {80, 24}}};
    sent.target.jumps = {Host{.endpoint = {"me", "jump", 65535}, .connect_timeout = 9s}};
    const auto read = decode<Run>(encode(sent));
    CHECK(read.kind == sent.kind);
    CHECK(read.command == sent.command);
    CHECK(read.terminal.value().size.rows == 24);
    CHECK(read.target.via() == "me@jump:65535");
    CHECK(read.target.jumps.at(0).connect_timeout == 9s);
    CHECK_FALSE(read.remote_copy);
}

TEST_CASE("a field that is cut short is malformed") {
    CHECK_FAILS(decode<LoggedIn>(encode(LoggedIn{"text"}).substr(0, 6)), "ends too early");
    CHECK_FAILS(decode<LoggedIn>("\0\0"sv), "ends too early");
}

TEST_CASE("a list's length is checked before anything is allocated") {
    CHECK_FAILS(decode<Logout>(Writer().u32(65537).bytes()), "over the limit of 65536");
    CHECK(decode<Logout>(encode(Logout{std::vector<Address>(65536)})).hosts.size() == 65536);
}

TEST_CASE("a frame appears only once it is whole") {
    const std::string frame = to_frame(LoggedIn{"text"});
    for (std::size_t size = 0; size < frame.size(); ++size) {
        CHECK_FALSE(peek_frame(frame.substr(0, size)));
    }
    CHECK(peek_frame(frame + "next").value().size() == frame.size());
}

TEST_CASE("an oversized frame is refused from its header alone") {
    CHECK_FALSE(peek_frame(frame_header(FrameType::input, max_frame_bytes)));
    CHECK_FAILS(peek_frame(frame_header(FrameType::input, max_frame_bytes + 1)), "over the limit");
}

TEST_CASE("a byte queue keeps its order as it slides and grows") {
    ByteQueue queue;
    std::string model;
    for (std::size_t step = 1; step < 300; ++step) {
        const std::string bytes(step * 37 % 400, static_cast<char>(step));
        queue.append(bytes);
        model += bytes;
        const std::size_t taken = std::min(model.size(), step * 53 % 390);
        queue.consume(taken);
        model.erase(0, taken);
        REQUIRE(queue.view() == model);
    }
}

TEST_CASE("the example in docs/development/protocol.md is what goes over the wire") {
    CHECK(documented_frames() == Strings{hex(to_frame(Hello{})), hex(to_frame(Logout{{{"me", "db", 22}}})),
                                         hex(to_frame(Welcome{.release = "0.2.0", .pid = 4096})),
                                         hex(to_frame(LoggedOut{1}))});
}
