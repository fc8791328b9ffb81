#include "broker/pool/spares.hpp"

namespace broker {

namespace {

constexpr Duration burst_memory = 60s;
/// sshd refuses an open that it reads along with the close that frees its slot.
constexpr Duration slot_settling = 5ms;

bool is_gone(const ChannelHandle& channel) {
    return channel->gone();
}

} // namespace

ChannelHandle Spares::take_blank() {
    const auto found = std::ranges::find_if_not(blanks_, is_gone);
    if (found == blanks_.end()) {
        return {};
    }
    ChannelHandle taken = std::move(*found);
    blanks_.erase(found);
    return taken;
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
    const bool pooled = !std::ranges::all_of(blanks_, is_gone) || (sftp_ && !sftp_->gone());
    blanks_.clear();
    burst_ = 0;
    sftp_ = {};
    paused_until_ = now + 10s;
    return pooled;
}

void Spares::note_use(std::size_t in_use, Time now) {
    if (in_use >= burst_ || now >= burst_forgotten_) {
        burst_ = in_use;
        burst_forgotten_ = now + burst_memory;
    }
    std::erase_if(settling_, [&](Time settled) { return now >= settled; });
    settling_.insert(settling_.end(), in_use_ - std::min(in_use_, in_use), now + slot_settling);
    in_use_ = in_use;
}

Time Spares::refill(Multiplexer& channels, std::size_t in_use, std::size_t room,
                    const std::function<void()>& wake, Time now) {
    // The server has refused one, or timed one out. Either way it does not want them.
    if (std::ranges::any_of(blanks_, is_gone) || (sftp_ && (sftp_->gone() || sftp_->eof()))) {
        yield(now);
    }
    const bool wants_sftp = now < sftp_wanted_until_ && room >= 2;
    if (!wants_sftp) {
        sftp_ = {};
    }
    note_use(in_use, now);
    if (now < paused_until_ || room == 0) {
        return never;
    }
    const std::size_t most = room - (wants_sftp ? 1 : 0);
    const std::size_t wanted = std::clamp<std::size_t>(burst_ - in_use, 1, most);
    blanks_.resize(std::min(blanks_.size(), wanted));
    while (blanks_.size() < wanted && blanks_.size() + settling_.size() < most) {
        blanks_.push_back(channels.open("session"));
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
    return std::min({wants_sftp ? sftp_wanted_until_ : never, wanted > 1 ? burst_forgotten_ : never,
                     blanks_.size() < wanted ? settling_.front() : never});
}

} // namespace broker
