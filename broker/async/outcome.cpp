#include "broker/async/outcome.hpp"

#include "proto/base/failure.hpp"

#include <boost/system/system_error.hpp>

namespace broker {
namespace {

/// A function that throws the error anew, if there is one. An exception is never shared between threads:
/// libstdc++ counts its references where ThreadSanitizer cannot see, so freeing it would look like a race.
std::function<void()> thrower_of(const std::exception_ptr& error) {
    try {
        if (error) {
            std::rethrow_exception(error);
        }
    } catch (const proto::Failure& failure) {
        return [cause = failure.cause(), reason = failure.reason(), hint = failure.hint()] {
            throw proto::Failure(cause, reason, hint);
        };
    } catch (const boost::system::system_error& failure) {
        return [code = failure.code()] { throw boost::system::system_error(code); };
    } catch (const std::exception& failure) {
        return [text = std::string(failure.what())] { throw std::runtime_error(text); };
    }
    return [] {};
}

} // namespace

std::function<void(std::exception_ptr)> deliver_to(const Executor& executor,
                                                   const std::shared_ptr<Outcome>& outcome) {
    return [executor, outcome](const std::exception_ptr& error) {
        post(executor, [outcome, thrower = thrower_of(error)] {
            outcome->done = true;
            outcome->throw_if_failed = thrower;
            outcome->changed.notify();
        });
    };
}

} // namespace broker
