#include "client/transfer/stripes.hpp"

#include <random>

namespace client::transfer {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t sshd_window_bytes = 2 << 20;
/// With the first session and the daemon's two spare ones, still below sshd's usual limit of ten.
constexpr std::size_t max_lanes = 6;
constexpr std::size_t place_bytes = 256 << 10;
constexpr std::size_t places_in_buffer = 32;
constexpr std::uint64_t min_file_bytes = 16 << 20;
/// Below this, one session's window allows more than 400 MB/s.
constexpr auto min_round_trip = 5ms;

/// Memory, so that a buffer never takes the space or the quota that an upload needs.
constexpr std::string_view buffer_folder = "/dev/shm/";
/// The buffers then take less than a fifth of what others could use there.
constexpr std::uint64_t min_available_bytes = 256 << 20;

std::string buffer_path() {
    std::random_device random;
    return proto::cat(buffer_folder, ".ssh-broker-", random(), '-', random(), '-', random());
}

} // namespace

bool Stripes::suits(std::uint64_t size) const {
    return size >= min_file_bytes && round_trip_ >= min_round_trip;
}

/// A piece takes two round trips by way of a lane.
std::size_t Stripes::window_bytes() const {
    const auto working = static_cast<std::size_t>(std::ranges::count(lanes_, true, &Lane::works));
    return 2 * sshd_window_bytes * (working + 1);
}

/// Buffers need room that is not the upload's own, and a server that allows a file to be removed.
Future<bool> Stripes::examine_host(Store::Handle file) {
    has_examined_host_ = true;
    auto asking_for_buffers = first_.file_system_at(std::string(buffer_folder));
    auto asking_for_target = first_.file_system_of(file);
    auto removing = first_.remove(buffer_path());
    const Result<FileSystem> buffers = co_await asking_for_buffers;
    const Result<FileSystem> target = co_await asking_for_target;
    const Refusal removal = co_await removing;
    const bool are_one =
        buffers.value.id == target.value.id && buffers.value.total_bytes == target.value.total_bytes;
    host_suits_ = !are_one && buffers.value.available_bytes >= min_available_bytes &&
                  removal.kind == Refusal::Kind::missing;
    co_return host_suits_;
}

/// Lanes are opened only once the window is what holds the upload back, and not the link or the disk.
void Stripes::note_rate(std::size_t acknowledged_bytes) {
    sample_bytes_ += acknowledged_bytes;
    if (has_tried_lanes_ || sample_bytes_ < 2 * sshd_window_bytes) {
        return;
    }
    sample_bytes_ = 0;
    const Clock::duration taken = Clock::now() - std::exchange(sample_began_, Clock::now());
    if (taken < 4 * round_trip_ && host_suits_) {
        open_lanes();
    }
}

void Stripes::open_lanes() {
    has_tried_lanes_ = true;
    try {
        while (lanes_.size() < max_lanes) {
            greet(lanes_.emplace_back(open_session_()));
        }
    } catch (const proto::Failure&) {
        return; // the daemon takes no more callers, as when it is stopping
    }
}

Future<bool> Stripes::greet(Lane& lane) {
    lane.needs_buffer = co_await lane.session.greet();
    co_return true;
}

/// The file has a name only for two round trips. A session that has reached another machine does not find it.
Future<bool> Stripes::make_buffer(Lane& lane) {
    lane.needs_buffer = false;
    const std::string path = lane.name = buffer_path();
    const Result<Store::Handle> made = co_await first_.create_private(path);
    if (!made) {
        lane.name.clear();
        co_return false;
    }
    Result<Store::Handle> opened{.refusal = {Refusal::Kind::other}};
    auto opening = lane.session.open_existing(path);
    auto removing = lane.session.remove(path);
    bool is_removed = false;
    try {
        opened = co_await opening;
        const Refusal refusal = co_await removing;
        is_removed = refusal.empty();
    } catch (const proto::Failure&) {
        is_removed = false; // as the lane has ended
    }
    lane.name.clear();
    if (!opened || !is_removed) {
        first_.remove(path);
        first_.close(made.value);
        co_return false;
    }
    lane.own_handle = opened.value;
    lane.firsts_handle = made.value;
    for (std::size_t place = places_in_buffer; place > 0; --place) {
        lane.free_places.push_back((place - 1) * place_bytes);
    }
    lane.works = true;
    co_return true;
}

void Stripes::remove_names() {
    for (Lane& lane : lanes_) {
        if (!lane.name.empty()) {
            first_.remove(std::exchange(lane.name, ""));
        }
    }
}

Stripes::Lane* Stripes::least_busy_lane() {
    Lane* best = nullptr;
    for (Lane& lane : lanes_) {
        const bool has_room = lane.works && !lane.free_places.empty();
        if (has_room && (best == nullptr || lane.pieces_on_the_way < best->pieces_on_the_way)) {
            best = &lane;
        }
    }
    return best;
}

Future<bool> Stripes::put_in_buffer(Lane& lane, std::uint64_t place, std::string bytes) {
    ++lane.pieces_on_the_way;
    bool is_there = false;
    try {
        const Refusal refusal = co_await lane.session.write(lane.own_handle, place, std::move(bytes));
        is_there = refusal.empty();
    } catch (const proto::Failure&) {
        is_there = false; // as the lane has ended
    }
    --lane.pieces_on_the_way;
    lane.works = lane.works && is_there;
    co_return is_there;
}

Future<Refusal> Stripes::write(Store::Handle file, std::uint64_t offset, std::string bytes) {
    if (!has_examined_host_ && first_.can_copy()) {
        examine_host(file);
    }
    for (Lane& fresh : lanes_) {
        if (fresh.needs_buffer) {
            make_buffer(fresh);
        }
    }
    const std::size_t size = bytes.size();
    Future<bool>::Promise own_turn;
    Future<bool> previous_turn = std::exchange(latest_turn_, own_turn.future());
    Lane* const lane = size <= place_bytes ? least_busy_lane() : nullptr;
    std::uint64_t place = 0;
    bool is_buffered = false;
    if (lane != nullptr) {
        place = lane->free_places.back();
        lane->free_places.pop_back();
        is_buffered = co_await put_in_buffer(*lane, place, bytes);
    }
    co_await previous_turn;
    auto written = is_buffered ? first_.copy(lane->firsts_handle, place, size, file, offset)
                               : first_.write(file, offset, std::move(bytes));
    own_turn.resolve(true);
    const Refusal refusal = co_await written;
    if (lane != nullptr) {
        lane->free_places.push_back(place);
    }
    note_rate(size);
    co_return refusal;
}

} // namespace client::transfer
