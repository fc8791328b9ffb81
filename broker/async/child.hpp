#pragma once

#include "broker/async/task.hpp"

namespace broker {

/// A process in a session of its own. Destroying it hangs up on the whole process group, and kills that if
/// it lingers.
class Child {
public:
    Child(Executor executor, const proto::os::Spawn& setup)
        : executor_(std::move(executor)), pid_(proto::os::spawn(setup)) {}
    Child(const Child&) = delete;
    Child& operator=(const Child&) = delete;
    ~Child();

    /// The exit status, or 128 plus the signal. Nothing if the deadline comes first. What the process left
    /// running when it ended is let be.
    Task<std::optional<int>> wait(Time deadline);

    /// Lets it outlive this object, and this process.
    void release() { let_be_ = true; }

private:
    Executor executor_;
    pid_t pid_;
    bool let_be_ = false;
};

} // namespace broker
