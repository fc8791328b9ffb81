#pragma once

#include "broker/pool/placement.hpp"

namespace broker {

/// What the scheduler knows about one caller's place on a connection.
class LeaseState {
public:
    enum class Phase : std::uint8_t {
        working,   ///< it ends by itself
        serving,   ///< it serves other sessions, and lasts as long as they need it
        held,      ///< it waits for work, and ends soon after it is asked to
        yielding,  ///< it was held, and has been asked to end
        yielded,   ///< its caller has then gone
        abandoned, ///< its caller has gone unasked
    };

    /// sshd keeps a slot until its command ends, which a close usually brings about within this.
    static constexpr Duration ordinary_close = 2s;

    explicit LeaseState(Use use) : use_(use) {}

    void enter(Phase phase, Time now) {
        phase_ = phase;
        since_ = now;
    }
    void abandon(Time now) { enter(phase_ == Phase::yielding ? Phase::yielded : Phase::abandoned, now); }

    /// It only makes other sessions' work faster, so nothing is lost when it ends.
    void mark_as_extra() { is_extra_ = true; }

    [[nodiscard]] bool is_extra() const { return is_extra_; }
    [[nodiscard]] Phase phase() const { return phase_; }
    [[nodiscard]] bool takes_slot() const { return use_ != Use::tunnel; }
    [[nodiscard]] bool has_caller() const { return phase_ != Phase::yielded && phase_ != Phase::abandoned; }
    [[nodiscard]] bool is_delegating() const { return has_caller() && use_ == Use::delegating; }

    /// It was asked to end so lately that its slot is worth a wait.
    [[nodiscard]] bool is_yielding(Time now) const {
        return (phase_ == Phase::yielding || phase_ == Phase::yielded) && !is_overdue(now);
    }
    /// Its caller has gone, and its command has not.
    [[nodiscard]] bool is_stuck(Time now) const { return takes_slot() && !has_caller() && is_overdue(now); }
    /// Its slot will come free without anyone needing another first.
    [[nodiscard]] bool is_transient(Time now) const {
        const bool ends_by_itself = phase_ == Phase::working && !is_delegating();
        const bool is_closing = !has_caller() && !is_overdue(now);
        return takes_slot() && (ends_by_itself || is_closing);
    }

private:
    [[nodiscard]] bool is_overdue(Time now) const { return now - since_ >= ordinary_close; }

    Use use_;
    Phase phase_ = Phase::working;
    Time since_;
    bool is_extra_ = false;
};

} // namespace broker
