#include "broker/pool/spares.hpp"

namespace broker {

ChannelHandle Spares::take_blank() {
    return blank_ && !blank_->gone() ? std::exchange(blank_, {}) : ChannelHandle();
}

ChannelHandle Spares::take_sftp(const proto::Strings& variables) {
    const bool ready = sftp_ && sftp_started_ && !sftp_->eof() && !sftp_->gone() && !sftp_->exited();
    return ready && variables == sftp_variables_ ? std::exchange(sftp_, {}) : ChannelHandle();
}

void Spares::saw_sftp(const proto::Strings& variables, Time now) {
    if (variables != sftp_variables_) {
        sftp_ = {};
    }
    sftp_variables_ = variables;
    sftp_wanted_until_ = now + 20s;
}

bool Spares::yield(Time now) {
    const bool pooled = (blank_ && !blank_->gone()) || (sftp_ && !sftp_->gone());
    blank_ = {};
    sftp_ = {};
    paused_until_ = now + 10s;
    return pooled;
}

Time Spares::refill(Multiplexer& channels, std::size_t room, const std::function<void()>& wake, Time now) {
    // The server has refused one, or timed one out. Either way it does not want them.
    if ((blank_ && blank_->gone()) || (sftp_ && (sftp_->gone() || sftp_->eof()))) {
        yield(now);
    }
    const bool wants_sftp = now < sftp_wanted_until_ && room >= 2;
    if (!wants_sftp) {
        sftp_ = {};
    }
    if (now < paused_until_ || room == 0) {
        return never;
    }
    if (!blank_) {
        blank_ = channels.open("session");
    }
    if (wants_sftp && !sftp_) {
        sftp_ = channels.open("session");
        sftp_->on_change(wake);
        sftp_started_ = false;
    }
    if (sftp_ && sftp_->state() == Channel::State::open && !std::exchange(sftp_started_, true)) {
        send_variables(*sftp_, sftp_variables_);
        request_subsystem(*sftp_, "sftp");
    }
    return wants_sftp ? sftp_wanted_until_ : never;
}

} // namespace broker
