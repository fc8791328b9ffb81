#pragma once

#include "client/transfer/budget.hpp"
#include "client/transfer/console.hpp"
#include "client/transfer/direction.hpp"
#include "client/transfer/glob.hpp"
#include "client/transfer/remote_store.hpp"
#include "client/transfer/write_order.hpp"

namespace client::transfer {

struct CopyOptions {
    /// What becomes of a file that exists. scp overwrites in place, so that a copy onto itself does no harm.
    enum class Existing : std::uint8_t { replace, overwrite, resume };

    Existing existing = Existing::replace;
    bool recursive = false;
    bool preserve = false;
    bool sync = false;
    bool follow_links = false; ///< to files, inside a tree
    bool name_directories = false;
    bool quiet = false; ///< about what is skipped
};

/// A target that was opened before anything was known about it, and so was not emptied.
struct EarlyTarget {
    Store::Handle handle;
    bool must_empty = false;
};

/// One file or tree to copy.
struct CopyJob {
    std::string source;
    std::string target;
    Attributes attributes; ///< the source's
    /// A server chose the target's name, so a link there must not be followed.
    bool guarded = false;
    /// One more line for when it fails.
    std::string failure_message;
    std::optional<EarlyTarget> opened;

    WriteOrder::Rank rank;
    /// The target, with every link resolved. Empty if no other job could reach it.
    std::string real_target;
    /// Its folder was there before, so it may be a link.
    bool may_exist = true;
    /// Set where other jobs run beside it. An open that is refused then sets it, and is not reported.
    bool* crowded_out = nullptr;
};

/// What a destination turned out to be.
struct Probe {
    bool is_directory = false;
    std::optional<EarlyTarget> opened;
};

/// Copies files and trees from one store to another, many at a time. It must outlive its futures.
class Copier {
public:
    Copier(Store& from, Store& to, const Direction& direction, CopyOptions options, Console& console);

    /// The jobs that put `matches` inside the directory `target`, or else at `target`.
    [[nodiscard]] std::vector<CopyJob> plan(const std::vector<Match>& matches, const std::string& target,
                                            const Probe& probe) const;

    /// Examines an upload's destination. Where it is safe, it opens it in the same round trip.
    Future<Probe> probe(RemoteStore& server, std::string target, const std::vector<Match>& matches) const;

    /// Reports each failure and goes on. True if there was none.
    Future<bool> copy(std::vector<CopyJob> jobs);

private:
    /// The answers that a file needs besides those to its writes.
    struct Ending {
        Future<Refusal> emptied = Future<Refusal>::of({});
        Future<Refusal> truncated = Future<Refusal>::of({});
        Future<Refusal> changed = Future<Refusal>::of({});
        Future<Refusal> synced = Future<Refusal>::of({});
        Future<Refusal> closed = Future<Refusal>::of({});
    };

    Future<bool> number_jobs(std::vector<CopyJob>& jobs);
    Future<bool> copy_all(std::vector<CopyJob> jobs, int depth);
    Future<bool> copy_one(CopyJob job, int depth, Budget::Share share);
    Future<bool> copy_among_others(CopyJob job, Budget::Share share);
    void note_crowding(std::uint64_t share_bytes);
    Future<bool> examine_target(CopyJob& job);
    Future<bool> copy_file_in_order(CopyJob job);

    Future<bool> copy_file(CopyJob job);
    Future<std::optional<std::uint64_t>> find_start(const CopyJob& job);
    Future<bool> fill(const CopyJob& job, Store::Handle source, Store::Handle target, std::uint64_t start);
    Future<Refusal> empty_target(CopyJob job);
    void send_ending(Ending& ending, const CopyJob& job, const Store::Handle& target, std::uint64_t size);
    Future<bool> await_ending(Ending ending, const CopyJob& job, std::uint64_t size);

    Future<bool> copy_tree(CopyJob job, int depth);
    Future<bool> resolve(CopyJob& job);
    Future<Result<std::vector<Entry>>> list(std::string path);
    enum class Made : std::uint8_t { fresh, existing, failed };
    Future<Made> make_directory(const CopyJob& job, std::uint32_t mode);
    std::vector<CopyJob> jobs_inside(const CopyJob& directory, const std::vector<Entry>& entries, Made made);

    /// Always false, for the caller to return.
    bool complain(std::string_view message, const CopyJob& job, const Refusal& refusal = {});
    /// Complains if there is a refusal. True if there is none.
    bool check(std::string_view message, const CopyJob& job, const Refusal& refusal);

    /// Like check(), for an open.
    bool check_open(std::string_view message, const CopyJob& job, const Refusal& refusal);

    Store& from_;
    Store& to_;
    const Direction& direction_;
    CopyOptions options_;
    Console& console_;
    Budget bytes_in_flight_;
    std::uint64_t min_share_bytes_; ///< for anything that holds a handle, which bounds their number
    WriteOrder write_order_;
    int open_trees_ = 0;
};

} // namespace client::transfer
