#pragma once

#include "broker/ssh/multiplexer.hpp"
#include "broker/ssh/session_requests.hpp"

#include <list>

namespace broker {

/// Sessions that one connection opens in advance, to spare the next caller a round trip: a blank one, or as
/// many as a recent burst took, and, where SFTP was lately used, one with the subsystem already started.
class Spares {
public:
    /// The oldest blank one, which may still be opening. Empty if there is none.
    ChannelHandle take_blank();

    /// An SFTP server that was started with these variables. Empty if there is none.
    ChannelHandle take_sftp(const proto::Strings& variables);

    /// Says that a session with these variables has really spoken SFTP. Only then is it safe to start one
    /// unasked: a forced command would run instead.
    void saw_sftp(const proto::Strings& variables, Time now);

    /// Replaces what was taken, within `room` slots beside those `in_use`. `wake` is called when it should be
    /// called again, and so is the time that it gives.
    Time refill(Multiplexer& channels, std::size_t in_use, std::size_t room,
                const std::function<void()>& wake, Time now);

    /// Gives the slots back for a while, as a real caller needs one. False if it held none.
    bool yield(Time now);

private:
    void note_use(std::size_t in_use, Time now);

    std::list<ChannelHandle> blanks_;
    std::size_t burst_ = 0; ///< the most sessions at once, lately
    Time burst_forgotten_;
    std::size_t in_use_ = 0;
    std::vector<Time> settling_; ///< for each slot that has just come free, when it may be asked for
    ChannelHandle sftp_;
    bool sftp_started_ = false;
    proto::Strings sftp_variables_;
    Time sftp_wanted_until_;
    Time paused_until_;
};

} // namespace broker
