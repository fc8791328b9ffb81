#include "client/transfer/copier.hpp"

#include "client/transfer/file_stream.hpp"
#include "client/transfer/path.hpp"
#include "proto/base/at_exit.hpp"

#include <set>

namespace client::transfer {
namespace {

using Links = Store::Links;

/// Room for two large files, or for many small ones.
constexpr std::uint64_t budget_bytes = 2 * read_window_bytes;
constexpr std::size_t max_open_files = 64;
constexpr int max_open_trees = 24;
constexpr int max_depth = 64;

std::string worded(std::string_view message, const CopyJob& job, const Refusal& refusal = {}) {
    std::string text;
    for (std::size_t at = 0; at < message.size(); ++at) {
        switch (message[at] == '%' ? message[++at] : '\0') {
        case 's': text += job.source; break;
        case 'n': text += name_of(job.source); break;
        case 't': text += job.target; break;
        case 'r': text += refusal.text; break;
        default: text += message[at];
        }
    }
    return text;
}

using Running = std::deque<Future<bool>>;

/// Waits until at most `allowed` are left, and takes those at the front that are done. True if all succeeded.
Future<bool> collect(Running& running, std::size_t allowed) {
    bool succeeded = true;
    while (!running.empty() && (running.size() > allowed || running.front().ready())) {
        Future<bool> oldest = std::move(running.front());
        running.pop_front();
        const bool copied = co_await oldest;
        succeeded &= copied;
    }
    co_return succeeded;
}

} // namespace

Copier::Copier(Store& from, Store& to, const Direction& direction, CopyOptions options, Console& console)
    : from_(from), to_(to), direction_(direction), options_(options), console_(console),
      bytes_in_flight_(budget_bytes), min_share_bytes_(budget_bytes / max_open_files) {}

bool Copier::complain(std::string_view message, const CopyJob& job, const Refusal& refusal) {
    return console_.complain(worded(message, job, refusal));
}

bool Copier::check(std::string_view message, const CopyJob& job, const Refusal& refusal) {
    return refusal.empty() || complain(message, job, refusal);
}

bool Copier::check_open(std::string_view message, const CopyJob& job, const Refusal& refusal) {
    if (refusal.kind == Refusal::Kind::other && job.crowded_out != nullptr) {
        *job.crowded_out = true;
        return false;
    }
    return check(message, job, refusal);
}

std::vector<CopyJob> Copier::plan(const std::vector<Match>& matches, const std::string& target,
                                  const Probe& probe) const {
    std::vector<CopyJob> jobs;
    for (const Match& match : matches) {
        jobs.push_back({.source = match.path,
                        .target = probe.is_directory ? path_in(target, name_of(match.path)) : target,
                        .attributes = match.attributes,
                        .guarded = direction_.from_server && match.listed && probe.is_directory,
                        .opened = probe.opened});
    }
    return jobs;
}

Future<bool> Copier::copy(std::vector<CopyJob> jobs) {
    const bool has_tree = options_.recursive && std::ranges::any_of(jobs, [](const CopyJob& job) {
                              return job.attributes.is_directory();
                          });
    if (jobs.size() > 1 || has_tree) {
        co_await number_jobs(jobs);
        const std::size_t sources = co_await from_.max_handles();
        const std::size_t targets = co_await to_.max_handles();
        // Half, as both ends of a file may be on one server.
        min_share_bytes_ =
            budget_bytes / std::clamp<std::size_t>(std::min(sources, targets) / 2, 1, max_open_files);
    }
    co_return co_await copy_all(std::move(jobs), 0);
}

/// Gives each job its rank and its real target. The targets are all in one folder, or there is only one.
Future<bool> Copier::number_jobs(std::vector<CopyJob>& jobs) {
    const std::string first = jobs.front().target;
    const std::string folder = jobs.size() == 1 ? first : path_in(first.substr(0, first.rfind('/') + 1), ".");
    const Result<std::string> real = co_await to_.real_path(folder);
    for (std::size_t at = 0; at < jobs.size(); ++at) {
        const std::string name = jobs.size() == 1 ? "." : name_of(jobs[at].target);
        const std::string& base = real ? real.value : folder;
        jobs[at].rank = {at};
        jobs[at].real_target = name == "." ? base : path_in(base, name);
    }
    co_return true;
}

Future<bool> Copier::copy_all(std::vector<CopyJob> jobs, int depth) {
    bool succeeded = true;
    Running running;
    std::set<std::string> targets;
    bool after_whole_folder = false;
    for (CopyJob& job : jobs) {
        // Trees that overlap go in turn, so that the later one's modes and times win too. `dir/.` fills the
        // folder that holds all the others.
        const bool is_whole_folder = name_of(job.target) == ".";
        const bool is_new_name = targets.insert(proto::lower(job.target)).second;
        const bool repeated =
            std::exchange(after_whole_folder, is_whole_folder) || is_whole_folder || !is_new_name;
        const bool is_tree = options_.recursive && job.attributes.is_directory();
        const bool earlier = co_await collect(running, repeated ? 0 : running.size());
        Budget::Share share;
        if (!is_tree) {
            const std::uint64_t size = job.attributes.size.value_or(read_window_bytes);
            share = co_await bytes_in_flight_.take(
                std::max(std::min<std::uint64_t>(size, read_window_bytes), min_share_bytes_));
        }
        running.push_back(copy_one(std::move(job), depth, std::move(share)));
        // Past the limit the walk goes depth first, which bounds the listings that are held.
        const bool later =
            co_await collect(running, is_tree && open_trees_ > max_open_trees ? 0 : running.size());
        succeeded &= earlier && later;
    }
    const bool rest = co_await collect(running, 0);
    co_return succeeded&& rest;
}

/// A tree comes with no share: its files take their own.
Future<bool> Copier::copy_one(CopyJob job, int depth, Budget::Share share) {
    const int trees = share ? 0 : 1;
    open_trees_ += trees;
    bool copied = co_await examine_target(job);
    if (copied && share) {
        copied = co_await copy_among_others(job, std::move(share));
    } else if (copied) {
        copied = co_await copy_tree(job, depth);
    }
    share.reset();
    open_trees_ -= trees;
    if (!copied && !job.failure_message.empty()) {
        console_.complain(job.failure_message);
    }
    co_return copied;
}

/// A server may allow few handles and not say so. What it refuses in company is tried again alone.
Future<bool> Copier::copy_among_others(CopyJob job, Budget::Share share) {
    const std::uint64_t share_bytes = min_share_bytes_;
    bool crowded_out = false;
    job.crowded_out = job.real_target.empty() ? nullptr : &crowded_out;
    bool copied = co_await copy_file_in_order(job);
    share.reset();
    if (crowded_out) {
        const Budget::Share all = co_await bytes_in_flight_.take(budget_bytes);
        job.crowded_out = nullptr;
        copied = co_await copy_file_in_order(job);
        note_crowding(copied ? share_bytes : 0);
    }
    co_return copied;
}

/// Halves the number of handles in use, once for all the jobs that were refused at that size of share.
void Copier::note_crowding(std::uint64_t share_bytes) {
    min_share_bytes_ = std::clamp(2 * share_bytes, min_share_bytes_, budget_bytes);
}

/// Follows a link at the target, or refuses it. We create no links, and each directory above was examined in
/// its turn, so the last component is enough.
Future<bool> Copier::examine_target(CopyJob& job) {
    if (!job.guarded && (job.real_target.empty() || !job.may_exist)) {
        co_return true;
    }
    const Result<Attributes> found = co_await to_.stat(job.target, Links::keep);
    if (!found.value.is_link()) {
        co_return true;
    }
    if (job.guarded) {
        co_return complain("\"%t\" is a symbolic link; not writing through it", job);
    }
    const Result<std::string> real = co_await to_.real_path(job.target);
    job.real_target = real ? real.value : job.real_target;
    co_return true;
}

Future<bool> Copier::copy_file_in_order(CopyJob job) {
    if (job.real_target.empty()) {
        co_return co_await copy_file(job);
    }
    const bool is_latest = co_await write_order_.begin(job.real_target, job.rank);
    if (!is_latest) {
        co_return true;
    }
    const proto::AtExit written([&] { write_order_.end(job.real_target); });
    co_return co_await copy_file(job);
}

Future<bool> Copier::copy_tree(CopyJob job, int depth) {
    if (depth >= max_depth) {
        co_return complain(proto::cat("Maximum directory depth exceeded: ", depth, " levels"), job);
    }
    if (depth == 0) {
        const bool resolved = co_await resolve(job);
        if (!resolved) {
            co_return false;
        }
    }
    if (options_.name_directories) {
        console_.say(worded(direction_.entering, job));
    }
    const std::uint32_t mode = job.attributes.mode.value_or(0) & (ACCESSPERMS | S_ISVTX);
    auto listing = list(job.source);
    const Made made = co_await make_directory(job, mode | S_IRWXU);
    const Result<std::vector<Entry>> entries = co_await listing;
    if (made == Made::failed || !check(direction_.list, job, entries.refusal)) {
        co_return false;
    }
    const bool copied = co_await copy_all(jobs_inside(job, entries.value, made), depth + 1);
    // A directory that was there keeps its mode without -p. OpenSSH lets the umask stand for a local
    // directory, unless its owner is to lose a right. Between hosts, it keeps a directory's times even
    // without -p.
    const bool keep_times = options_.preserve || (direction_.from_server && direction_.to_server);
    Attributes last{.times = keep_times ? job.attributes.times : std::nullopt};
    const bool takes_mode = made == Made::fresh || options_.preserve;
    if (takes_mode && (direction_.to_server || (mode & S_IRWXU) != S_IRWXU)) {
        last.mode = mode;
    }
    const Refusal refusal = co_await to_.change_path(job.target, last);
    check(direction_.change_directory, job, refusal);
    co_return copied;
}

/// OpenSSH names a tree's files by the server's canonical path. A download's target never comes from a
/// server.
Future<bool> Copier::resolve(CopyJob& job) {
    std::string& path = direction_.from_server ? job.source : job.target;
    Store& store = direction_.from_server ? from_ : to_;
    const Result<std::string> found = co_await store.canonical(path);
    if (!found) {
        console_.complain("realpath ", path, ": ", found.refusal.text);
        co_return complain(direction_.unresolved, job);
    }
    path = found.value;
    co_return true;
}

Future<Result<std::vector<Entry>>> Copier::list(std::string path) {
    const std::uint64_t share_bytes = min_share_bytes_;
    Budget::Share share = co_await bytes_in_flight_.take(share_bytes);
    Result<std::vector<Entry>> listing = co_await from_.list(path);
    if (listing.refusal.kind == Refusal::Kind::other) {
        share.reset();
        share = co_await bytes_in_flight_.take(budget_bytes);
        listing = co_await from_.list(path);
        note_crowding(listing ? share_bytes : 0);
    }
    co_return listing;
}

Future<Copier::Made> Copier::make_directory(const CopyJob& job, std::uint32_t mode) {
    const Refusal refusal = co_await to_.make_directory(job.target, mode);
    if (refusal.empty()) {
        co_return Made::fresh;
    }
    const Result<Attributes> found = co_await to_.stat(job.target, Links::follow);
    if (found.value.is_directory()) {
        co_return Made::existing;
    }
    complain(found ? "\"%t\" exists but is not a directory" : direction_.make_directory, job, refusal);
    co_return Made::failed;
}

std::vector<CopyJob> Copier::jobs_inside(const CopyJob& directory, const std::vector<Entry>& entries,
                                         Made made) {
    std::vector<CopyJob> jobs;
    for (const auto& [name, attributes] : entries) {
        CopyJob job{.source = path_in(directory.source, name),
                    .target = path_in(directory.target, name),
                    .attributes = attributes,
                    .guarded = direction_.from_server,
                    .rank = directory.rank,
                    .real_target = path_in(directory.real_target, name),
                    .may_exist = made == Made::existing};
        job.rank.push_back(jobs.size());
        if (attributes.is_directory()) {
            jobs.push_back(std::move(job));
        } else if (attributes.is_regular() || attributes.type() == 0 ||
                   (attributes.is_link() && options_.follow_links)) {
            job.failure_message = worded(direction_.failed_in_tree, job);
            jobs.push_back(std::move(job));
        } else if (!options_.quiet) {
            complain(direction_.skipped, job);
        }
    }
    return jobs;
}

} // namespace client::transfer
