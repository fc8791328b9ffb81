#include "broker/pool/wait_queue.hpp"

#include "tests/unit/support.hpp"

using namespace broker;

TEST_CASE("callers are served by arrival, with the urgent ones first") {
    WaitQueue<std::string> queue;
    queue.push("a", false, "first");
    const auto leaving = queue.push("b", false, "leaves");
    queue.push("b", false, "second");
    queue.push("a", false, "third");
    queue.push("b", true, "urgent");
    queue.remove(leaving);
    Strings served;
    queue.serve_each([&](const std::string& caller) {
        served.push_back(caller);
        return true;
    });
    CHECK(served == Strings{"urgent", "first", "second", "third"});
    CHECK(queue.empty());
}

TEST_CASE("a caller who must wait holds up only its like, who are not looked at") {
    WaitQueue<int> queue;
    for (int caller = 0; caller < 5000; ++caller) {
        queue.push("stuck", false, caller);
    }
    queue.push("other", false, -1);
    std::vector<int> offered;
    queue.serve_each([&](int caller) {
        offered.push_back(caller);
        return caller < 0;
    });
    CHECK(offered == std::vector{0, -1});
    CHECK(queue.groups().size() == 1);
}
