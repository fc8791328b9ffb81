#include "client/transfer/copier.hpp"
#include "client/transfer/file_stream.hpp"
#include "client/transfer/path.hpp"

#include <unistd.h>

namespace client::transfer {
namespace {

using Existing = CopyOptions::Existing;
using Access = Store::Access;
using Links = Store::Links;

std::uint32_t file_mode(const Attributes& attributes) {
    return attributes.mode.value_or(DEFFILEMODE) & ACCESSPERMS;
}

} // namespace

/// OpenSSH's server answers in order and refuses to open a directory for writing, so a wrong guess costs
/// nothing. The file is not emptied yet, in case the session turns out to be unusable.
Future<Probe> Copier::probe(RemoteStore& server, std::string target,
                            const std::vector<Match>& matches) const {
    const bool open_early = server.is_openssh() && options_.existing != Existing::resume &&
                            matches.size() == 1 && matches.front().attributes.is_regular() &&
                            ::access(matches.front().path.c_str(), R_OK) == 0;
    auto examining = server.stat(target, Links::follow);
    Result<Store::Handle> file{.refusal = {Refusal::Kind::other, "not tried"}};
    if (open_early) {
        file = co_await server.open(target, Access::write, file_mode(matches.front().attributes));
    }
    const Result<Attributes> found = co_await examining;
    Probe probe{found.value.is_directory()};
    // If it could not be examined, it may exist all the same.
    const bool must_empty = options_.existing == Existing::replace &&
                            found.refusal.kind != Refusal::Kind::missing && found.value.size != 0U;
    if (file && !probe.is_directory && (!must_empty || server.keeps_order())) {
        probe.opened = {file.value, must_empty};
    } else if (file) {
        server.close(file.value);
    }
    co_return probe;
}

Future<bool> Copier::copy_file(CopyJob job) {
    if (job.attributes.is_link() || (job.attributes.type() == 0 && !direction_.from_server)) {
        const Result<Attributes> found = co_await from_.stat(job.source, Links::follow);
        if (!found) {
            co_return complain(direction_.unknown_source, job, found.refusal);
        }
        job.attributes = found.value;
    }
    if (job.attributes.type() != 0 && !job.attributes.is_regular()) {
        co_return complain(direction_.irregular, job);
    }
    const std::optional<std::uint64_t> start = co_await find_start(job);
    if (!start) {
        co_return false;
    }
    // The source first, so that the target is left alone if it cannot be read.
    const Result<Store::Handle> source = co_await from_.open(job.source, Access::read, 0);
    if (!source) {
        co_return check_open(direction_.open_source, job, source.refusal);
    }
    Result<Store::Handle> target{job.opened ? job.opened->handle : ""};
    if (!job.opened) {
        const Access access = options_.existing == Existing::replace ? Access::replace : Access::write;
        target = co_await to_.open(job.target, access, file_mode(job.attributes));
    }
    bool copied = check_open(direction_.open_target, job, target.refusal);
    if (copied) {
        copied = co_await fill(job, source.value, target.value, *start);
    }
    // Nothing depends on the answer, which would cost a download a round trip.
    from_.close(source.value);
    co_return copied;
}

/// Nothing if the copy cannot be resumed. As in OpenSSH, only a download may start afresh or have nothing to
/// do.
Future<std::optional<std::uint64_t>> Copier::find_start(const CopyJob& job) {
    if (options_.existing != Existing::resume) {
        co_return 0;
    }
    const Result<Attributes> found = co_await to_.stat(job.target, Links::follow);
    const std::uint64_t have = found.value.size.value_or(0);
    const std::uint64_t size = job.attributes.size.value_or(0);
    if (!found && direction_.to_server) {
        complain("stat remote: %r", job, found.refusal);
    } else if (have > size || (have == size && direction_.to_server)) {
        complain(direction_.resume_too_long, job);
    } else {
        co_return have;
    }
    co_return std::nullopt;
}

Future<bool> Copier::fill(const CopyJob& job, Store::Handle source, Store::Handle target,
                          std::uint64_t start) {
    Ending ending;
    if (job.opened && job.opened->must_empty) {
        ending.emptied = empty_target(job);
    }
    const auto progress = console_.meter().begin(name_of(job.source), job.attributes.size.value_or(0));
    progress->position = start;
    FileStream stream({from_, source}, {to_, target}, *progress);
    const std::uint64_t size = co_await stream.send();
    if (!stream.keeps_order()) {
        co_await stream.finish();
    }
    send_ending(ending, job, target, size);
    const bool streamed = co_await stream.finish();
    const std::uint64_t acknowledged = progress->position;
    console_.meter().end(progress);

    check(direction_.read, job, stream.read_refusal());
    check(direction_.write, job, stream.write_refusal());
    const bool ended = co_await await_ending(ending, job, size);
    if (!stream.write_refusal().empty()) {
        // Later writes may have left a hole, which a resumed copy would keep.
        const Attributes cut{.size = acknowledged};
        co_await to_.change_path(job.target, cut);
    }
    if (streamed && options_.existing == Existing::resume && size == start && !options_.quiet) {
        complain("File \"%t\" was not modified", job);
    }
    co_return streamed&& ended;
}

/// By opening it again as OpenSSH does, since a server may forbid changing a size. The writes need not wait.
Future<Refusal> Copier::empty_target(CopyJob job) {
    const auto file = co_await to_.open(job.target, Access::replace, file_mode(job.attributes));
    if (file) {
        to_.close(file.value);
    }
    co_return file.refusal;
}

void Copier::send_ending(Ending& ending, const CopyJob& job, const Store::Handle& target,
                         std::uint64_t size) {
    if (options_.existing == Existing::overwrite) {
        ending.truncated = to_.change(target, {.size = size});
    }
    if (options_.preserve) {
        ending.changed =
            to_.change(target, {.mode = file_mode(job.attributes), .times = job.attributes.times});
    }
    if (options_.sync) {
        ending.synced = to_.sync(target);
    }
    ending.closed = to_.close(target);
}

Future<bool> Copier::await_ending(Ending ending, const CopyJob& job, std::uint64_t size) {
    const Refusal emptied = co_await ending.emptied;
    const Refusal truncated = co_await ending.truncated;
    const Refusal changed = co_await ending.changed;
    const Refusal synced = co_await ending.synced;
    const Refusal closed = co_await ending.closed;
    bool intact = check(direction_.open_target, job, emptied);
    // A device cannot be truncated, and need not be. A file that keeps an old tail is a failed copy.
    if (!check(direction_.truncate, job, truncated)) {
        const Result<Attributes> found = co_await to_.stat(job.target, Links::follow);
        intact &= found && (!found.value.is_regular() || found.value.size.value_or(0) <= size);
    }
    check(direction_.change, job, changed);
    intact &= check(direction_.sync, job, synced);
    intact &= check(direction_.close, job, closed);
    co_return intact;
}

} // namespace client::transfer
