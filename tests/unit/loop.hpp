#pragma once

#include "broker/async/executor_pool.hpp"
#include "broker/async/job.hpp"
#include "tests/unit/support.hpp"

/// Two executors, for a test that is a coroutine.
struct Loop {
    /// Runs it on the first, and passes on its failure.
    void run(broker::Task<> task) {
        std::exception_ptr error;
        const broker::Job job(here, std::move(task), [&](const std::exception_ptr& ending) {
            error = ending;
            executors.stop();
        });
        executors.run();
        if (error) {
            std::rethrow_exception(error);
        }
    }

    /// Lets all that has been posted run.
    static broker::Task<> settle() { return broker::sleep_for(1ms); }

    Strings unhandled;
    broker::ExecutorPool executors{2, [this](const std::string& failure) { unhandled.push_back(failure); }};
    const broker::Executor here = executors.next();
    const broker::Executor elsewhere = executors.next();
};
