#include "broker/async/blocking.hpp"
#include "broker/async/child.hpp"
#include "tests/unit/loop.hpp"

#include <boost/asio/error.hpp>
#include <boost/system/system_error.hpp>

using namespace broker;

namespace {

Task<> rethrow(std::exception_ptr error) {
    std::rethrow_exception(error);
    co_return;
}

/// What a waiter on one executor gets when `error` is thrown on another executor.
std::exception_ptr received(const std::exception_ptr& error) {
    try {
        Loop loop;
        loop.run(run_on(loop.elsewhere, rethrow(error)));
    } catch (...) {
        return std::current_exception();
    }
    return nullptr;
}

Task<> wait_for_ever(std::atomic<int>& started, std::atomic<int>& unwound) {
    const AtExit count([&] { ++unwound; });
    Condition silence;
    ++started;
    co_await silence.wait();
}

Task<> until(const std::atomic<int>& count, int wanted) {
    while (count < wanted) {
        co_await Loop::settle();
    }
}

Task<> cancel_each_kind_of_owner(Loop& loop) {
    std::atomic<int> started = 0;
    std::atomic<int> unwound = 0;
    std::atomic<int> unwound_before_waiter_ended = -1;
    const Job::Completion note = [&](const std::exception_ptr&) {
        unwound_before_waiter_ended = unwound.load();
    };
    Job job(loop.here, run_on(loop.elsewhere, wait_for_ever(started, unwound)), note);
    co_await until(started, 1);
    job = Job();
    co_await until(unwound_before_waiter_ended, 0);
    CHECK(unwound_before_waiter_ended == 1);
    {
        JobSet set(loop.here);
        set.add(wait_for_ever(started, unwound));
        set.add(rethrow(std::make_exception_ptr(std::runtime_error("nobody waits for me"))));
        co_await until(started, 2);
        const bool finished = co_await set.finished(Clock::now() + 5ms);
        CHECK((!finished && set.size() == 1));
    }
    co_await until(unwound, 2);
    CHECK(loop.unhandled == Strings{"nobody waits for me"});
}

Task<> give_up_on_blocking_work(Loop& loop) {
    const proto::os::Spawn sleeper{.arguments = {"/bin/sleep", "600"}};
    std::optional<Child> child(std::in_place, loop.here, sleeper);
    const auto unfinished = co_await child->wait(Clock::now() + 5ms);
    CHECK_FALSE(unfinished);
    // The worker that still waits for it does not hold up the next.
    const std::function<int()> answer = [] { return 42; };
    const auto answered = co_await run_blocking(answer);
    CHECK(answered == 42);
    child.reset();

    const proto::os::Spawn failing{.arguments = {"/bin/sh", "-c", "exit 7"}};
    const auto status = co_await child.emplace(loop.here, failing).wait(never);
    CHECK(status == 7);
}

} // namespace

TEST_CASE("a failure reaches another thread whole, and shares no memory with the original") {
    const proto::Failure original(proto::Cause::denied, "no entry", {proto::Hint::Kind::log_in, "this"});
    const auto error = received(std::make_exception_ptr(original));
    REQUIRE(error);
    try {
        std::rethrow_exception(error);
    } catch (const proto::Failure& copy) {
        CHECK(copy.cause() == proto::Cause::denied);
        CHECK((copy.reason() == "no entry" && copy.hint().login_command == "this"));
        CHECK(static_cast<const void*>(copy.what()) != original.what());
    }
}

TEST_CASE("a cancellation is still one on another thread, and any other exception keeps its text") {
    const boost::system::system_error aborted(boost::asio::error::operation_aborted);
    const auto cancellation = received(std::make_exception_ptr(aborted));
    CHECK((cancellation && !failure_text(cancellation)));
    CHECK(failure_text(received(std::make_exception_ptr(std::logic_error("a bug")))) == "a bug");
}

TEST_CASE_FIXTURE(Loop, "letting go of a job cancels it, on whichever thread it waits") {
    run(cancel_each_kind_of_owner(*this));
}

TEST_CASE_FIXTURE(Loop, "a wait for blocking work or a child ends at its deadline") {
    run(give_up_on_blocking_work(*this));
}
