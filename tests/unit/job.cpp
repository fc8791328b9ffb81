#include "broker/async/job.hpp"
#include "broker/async/executor_pool.hpp"
#include "tests/unit/support.hpp"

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
    ExecutorPool executors(2);
    executors.next();
    std::exception_ptr result;
    const Job job(executors.first(), run_on(executors.next(), rethrow(error)),
                  [&](const std::exception_ptr& ending) {
                      result = ending;
                      executors.stop();
                  });
    executors.run();
    return result;
}

} // namespace

TEST_CASE("a failure reaches another thread whole, and shares no memory with the original") {
    const proto::Failure original(proto::Cause::denied, "no entry");
    const auto error = received(std::make_exception_ptr(original));
    REQUIRE(error);
    try {
        std::rethrow_exception(error);
    } catch (const proto::Failure& copy) {
        CHECK(copy.cause() == proto::Cause::denied);
        CHECK(std::string(copy.what()) == "no entry");
        CHECK(static_cast<const void*>(copy.what()) != original.what());
    }
}

TEST_CASE("a cancellation is still one on another thread, and any other exception keeps its text") {
    const boost::system::system_error aborted(boost::asio::error::operation_aborted);
    const auto cancellation = received(std::make_exception_ptr(aborted));
    CHECK((cancellation && !failure_text(cancellation)));
    CHECK(failure_text(received(std::make_exception_ptr(std::logic_error("a bug")))) == "a bug");
}
