#pragma once

#include "client/transfer/remote_store.hpp"

#include <deque>
#include <list>

namespace client::transfer {

/// Spreads large uploads over further sessions of the same login, as sshd takes only 2 MiB in each round trip
/// from one session.
///
/// Those sessions never write to the target, since a cut would then leave holes in it. Each fills a small
/// nameless buffer file in the host's memory, from which the first session copies the pieces into the target,
/// in order. A piece whose session fails, or is taken back by the daemon, is simply sent again through the
/// first.
class Stripes {
public:
    using Clock = std::chrono::steady_clock;
    /// Starts another session, without waiting for it. Its requests fail if it cannot be had, or once it
    /// ends.
    using Opener = std::function<RemoteStore&()>;

    Stripes(RemoteStore& first, Clock::duration round_trip, Opener open_session)
        : first_(first), round_trip_(round_trip), open_session_(std::move(open_session)) {}

    /// Whether a file of this size could gain.
    [[nodiscard]] bool suits(std::uint64_t size) const;

    /// As Store::write. Writes take effect in the order of the calls, but perhaps after other requests.
    Future<Refusal> write(Store::Handle file, std::uint64_t offset, std::string bytes);

    /// Has the first session remove the buffer files that still have a name. An upload calls this after its
    /// last write, since the call may end before their lanes are heard from.
    void remove_names();

    /// How much should be unanswered at a time.
    [[nodiscard]] std::size_t window_bytes() const;

private:
    /// A further session, and its buffer file.
    struct Lane {
        RemoteStore& session;
        Store::Handle own_handle;
        Store::Handle firsts_handle;
        std::vector<std::uint64_t> free_places; ///< offsets in that file
        std::size_t pieces_on_the_way = 0;
        bool needs_buffer = false;
        std::string name; ///< of that file, for as long as it has one
        bool works = false;
    };

    Future<bool> examine_host(Store::Handle file);
    void note_rate(std::size_t acknowledged_bytes);
    void open_lanes();
    static Future<bool> greet(Lane& lane);
    Future<bool> make_buffer(Lane& lane);
    Lane* least_busy_lane();
    static Future<bool> put_in_buffer(Lane& lane, std::uint64_t place, std::string bytes);

    RemoteStore& first_;
    Clock::duration round_trip_;
    Opener open_session_;
    std::list<Lane> lanes_;
    bool has_examined_host_ = false;
    bool host_suits_ = false;
    bool has_tried_lanes_ = false;
    /// Ready once the latest piece has been handed to the first session.
    Future<bool> latest_turn_ = Future<bool>::of(true);
    Clock::time_point sample_began_ = Clock::now();
    std::size_t sample_bytes_ = 0;
};

} // namespace client::transfer
