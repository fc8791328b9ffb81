#include "client/transfer/remote_store.hpp"

#include "client/transfer/stripes.hpp"

#include <deque>

namespace client::transfer {
namespace {

using proto::Cause;
using proto::Reader;
using proto::Writer;

constexpr std::string_view limits_extension = "limits@openssh.com";
constexpr std::string_view fsync_extension = "fsync@openssh.com";
constexpr std::string_view copy_extension = "copy-data";
constexpr std::string_view statvfs_extension = "statvfs@openssh.com";
constexpr std::string_view fstatvfs_extension = "fstatvfs@openssh.com";
constexpr std::string_view lsetstat_extension = "lsetstat@openssh.com";

constexpr std::uint64_t min_request_bytes = 512;
constexpr std::uint64_t largest_request_bytes = 252 << 10; ///< whole pages, within a packet of 256 KiB
constexpr std::size_t max_listing_bytes = 512 << 20;
constexpr std::size_t listing_requests_ahead = 8;

enum AttributeFlag : std::uint32_t {
    has_size = 1,
    has_owner = 2,
    has_mode = 4,
    has_times = 8,
    has_extensions = 0x80000000,
};

enum OpenFlag : std::uint8_t { for_reading = 1, for_writing = 2, create = 8, truncate = 16, exclusive = 32 };

/// By status code, in OpenSSH's words. The server's own text is never shown.
constexpr auto refusals = std::to_array<std::string_view>(
    {"", "End of file", "No such file or directory", "Permission denied", "Failure", "Bad message",
     "No connection", "Connection lost", "Operation unsupported", "Unknown status"});

Refusal refusal_for(std::uint32_t status) {
    using enum Refusal::Kind;
    constexpr std::array kinds{none, end_of_file, missing};
    return {status < kinds.size() ? kinds.at(status) : other,
            std::string(refusals.at(std::min<std::size_t>(status, refusals.size() - 1)))};
}

Attributes read_attributes(Reader& in) {
    Attributes attributes;
    const std::uint32_t flags = in.u32();
    if ((flags & has_size) != 0) {
        attributes.size = in.u64();
    }
    in.take((flags & has_owner) != 0 ? 8 : 0);
    if ((flags & has_mode) != 0) {
        attributes.mode = in.u32();
    }
    if ((flags & has_times) != 0) {
        attributes.times = Times{in.u32(), in.u32()};
    }
    for (std::uint32_t left = (flags & has_extensions) != 0 ? in.u32() : 0; left > 0; --left) {
        in.string();
        in.string();
    }
    return attributes;
}

Writer& put_attributes(Writer& out, const Attributes& attributes) {
    const auto& [size, mode, times] = attributes;
    out.u32((size ? has_size : 0U) | (mode ? has_mode : 0U) | (times ? has_times : 0U));
    if (size) {
        out.u64(*size);
    }
    if (mode) {
        out.u32(*mode);
    }
    if (times) {
        out.u32(static_cast<std::uint32_t>(times->accessed)).u32(static_cast<std::uint32_t>(times->modified));
    }
    return out;
}

/// Fails unless the reply is of the wanted type or a refusal.
Refusal refusal_in(const Reply& reply, Packet wanted) {
    Refusal refusal;
    if (reply.type == Packet::status) {
        refusal = refusal_for(Reader(reply.body).u32());
    }
    if (refusal.empty() && reply.type != wanted) {
        proto::fail(Cause::malformed, "the sftp server sent packet type ", static_cast<int>(reply.type),
                    " in place of ", static_cast<int>(wanted));
    }
    return refusal;
}

Future<Refusal> status_of(Future<Reply> pending) {
    const Reply reply = co_await pending;
    co_return refusal_in(reply, Packet::status);
}

template <class T>
Future<Result<T>> result_of(Future<Reply> pending, Packet wanted, T (*parse)(Reader&)) {
    const Reply reply = co_await pending;
    Result<T> result{.refusal = refusal_in(reply, wanted)};
    if (result) {
        Reader in(reply.body);
        result.value = parse(in);
    }
    co_return result;
}

std::string read_string(Reader& in) {
    return std::string(in.string());
}

std::string read_first_name(Reader& in) {
    in.u32();
    return read_string(in);
}

/// OpenSSH's PROTOCOL, section 4.4.
FileSystem read_file_system(Reader& in) {
    std::array<std::uint64_t, 9> fields{};
    std::ranges::generate(fields, [&] { return in.u64(); });
    const auto [io_bytes, block_bytes, blocks, free, available, files, free_files, available_files, id] =
        fields;
    return {.id = id, .total_bytes = blocks * block_bytes, .available_bytes = available * block_bytes};
}

/// A name that is not one path component could lead out of the destination.
std::vector<Entry> read_names(Reader& in) {
    std::vector<Entry> entries;
    for (std::uint32_t left = in.u32(); left > 0; --left) {
        const std::string name = read_string(in);
        if (name.empty() || name.find('/') != std::string::npos || name.find('\0') != std::string::npos) {
            proto::fail(Cause::malformed, "the sftp server listed the suspect name \"",
                        proto::printable(name), '"');
        }
        in.string();
        entries.push_back({name, read_attributes(in)});
    }
    return entries;
}

} // namespace

Future<bool> RemoteStore::greet() {
    const Reply reply = co_await requests_.greet();
    if (reply.type != Packet::version) {
        proto::fail(Cause::malformed, "the sftp server did not begin with its version");
    }
    for (Reader in(reply.body); !in.done(); in.string()) {
        extensions_.push_back(read_string(in));
    }
    // One file does not wait for this: its first requests are just smaller than they could be.
    if (proto::has(extensions_, limits_extension)) {
        limits_ = learn_limits();
    }
    co_return true;
}

/// OpenSSH's PROTOCOL, section 4.8. 0 stands for no limit.
Future<bool> RemoteStore::learn_limits() {
    auto pending = requests_.send(Packet::extended, Writer().string(limits_extension));
    const Reply reply = co_await pending;
    if (reply.type != Packet::extended_reply) {
        co_return false;
    }
    Reader in(reply.body);
    in.u64();
    std::uint64_t limit = largest_request_bytes;
    for (const std::uint64_t stated : {in.u64(), in.u64()}) {
        limit = stated == 0 ? limit : std::min(limit, stated);
    }
    max_request_bytes_ = std::max(limit, min_request_bytes);
    if (const std::uint64_t handles = in.u64(); handles != 0) {
        max_handles_ = handles;
    }
    co_return true;
}

Future<std::size_t> RemoteStore::max_handles() {
    auto pending = std::exchange(limits_, Future<bool>::of(true));
    co_await pending;
    co_return max_handles_;
}

/// sshd can be set up with another maker's subsystem. OpenSSH's own has announced this extension since 8.0.
bool RemoteStore::keeps_order() const {
    return is_openssh_ && proto::has(extensions_, lsetstat_extension);
}

Future<Result<Attributes>> RemoteStore::stat(std::string path, Links links) {
    const Packet type = links == Links::follow ? Packet::stat : Packet::lstat;
    return result_of(requests_.send(type, Writer().string(path)), Packet::attrs, read_attributes);
}

Future<Result<std::string>> RemoteStore::canonical(std::string path) {
    return result_of(requests_.send(Packet::realpath, Writer().string(path)), Packet::name, read_first_name);
}

Future<Result<std::vector<Entry>>> RemoteStore::list(std::string path) {
    auto opening =
        result_of(requests_.send(Packet::opendir, Writer().string(path)), Packet::handle, read_string);
    const Result<Handle> directory = co_await opening;
    Result<std::vector<Entry>> listing{.refusal = directory.refusal};
    if (directory) {
        listing = co_await read_entries(directory.value);
        requests_.send(Packet::close, Writer().string(directory.value));
    }
    std::erase_if(listing.value, [](const Entry& entry) { return entry.name == "." || entry.name == ".."; });
    co_return listing;
}

Future<Result<std::vector<Entry>>> RemoteStore::read_entries(Handle directory) {
    Result<std::vector<Entry>> listing;
    std::deque<Future<Reply>> asked;
    for (std::size_t bytes = 0; bytes < max_listing_bytes; asked.pop_front()) {
        // Only a server that takes requests in turn can be asked for the next batch early.
        while (asked.size() < (keeps_order() ? listing_requests_ahead : 1)) {
            asked.push_back(requests_.send(Packet::readdir, Writer().string(directory)));
        }
        auto batch = co_await result_of(asked.front(), Packet::name, read_names);
        if (batch.value.empty()) {
            listing.refusal = batch.refusal.kind == Refusal::Kind::end_of_file ? Refusal() : batch.refusal;
            co_return listing;
        }
        for (Entry& entry : batch.value) {
            bytes += sizeof entry + entry.name.size();
            listing.value.push_back(std::move(entry));
        }
    }
    proto::fail("the sftp server's listing is over the limit of ", max_listing_bytes, " bytes");
}

Future<Refusal> RemoteStore::make_directory(std::string path, std::uint32_t mode) {
    return status_of(requests_.send(Packet::mkdir, put_attributes(Writer().string(path), {.mode = mode})));
}

Future<Refusal> RemoteStore::change_path(std::string path, Attributes attributes) {
    return status_of(requests_.send(Packet::setstat, put_attributes(Writer().string(path), attributes)));
}

Future<Result<Store::Handle>> RemoteStore::open(std::string path, Access access, std::uint32_t mode) {
    Writer fields;
    if (access == Access::read) {
        put_attributes(fields.string(path).u32(for_reading), {});
    } else {
        fields.string(path).u32(for_writing | create | (access == Access::replace ? truncate : 0));
        put_attributes(fields, {.mode = mode});
    }
    return result_of(requests_.send(Packet::open, fields), Packet::handle, read_string);
}

Future<Result<Store::Handle>> RemoteStore::create_private(const std::string& path) {
    Writer fields;
    put_attributes(fields.string(path).u32(for_reading | create | exclusive), {.mode = S_IRUSR | S_IWUSR});
    return result_of(requests_.send(Packet::open, fields), Packet::handle, read_string);
}

Future<Result<Store::Handle>> RemoteStore::open_existing(const std::string& path) {
    Writer fields;
    put_attributes(fields.string(path).u32(for_writing), {});
    return result_of(requests_.send(Packet::open, fields), Packet::handle, read_string);
}

Future<Refusal> RemoteStore::remove(const std::string& path) {
    return status_of(requests_.send(Packet::remove, Writer().string(path)));
}

/// OpenSSH's PROTOCOL, section 4.10.
Future<Refusal> RemoteStore::copy(const Handle& from, std::uint64_t from_offset, std::size_t size,
                                  const Handle& to, std::uint64_t to_offset) {
    Writer fields;
    fields.string(copy_extension).string(from).u64(from_offset).u64(size).string(to).u64(to_offset);
    return status_of(requests_.send(Packet::extended, fields));
}

bool RemoteStore::can_copy() const {
    return keeps_order() && proto::has(extensions_, copy_extension);
}

Future<Result<FileSystem>> RemoteStore::file_system_at(const std::string& path) {
    auto pending = requests_.send(Packet::extended, Writer().string(statvfs_extension).string(path));
    return result_of(std::move(pending), Packet::extended_reply, read_file_system);
}

Future<Result<FileSystem>> RemoteStore::file_system_of(const Handle& file) {
    auto pending = requests_.send(Packet::extended, Writer().string(fstatvfs_extension).string(file));
    return result_of(std::move(pending), Packet::extended_reply, read_file_system);
}

Stripes* RemoteStore::stripes_for(std::uint64_t size) {
    return stripes_ != nullptr && stripes_->suits(size) ? stripes_ : nullptr;
}

Future<Result<std::string>> RemoteStore::read(Handle file, std::uint64_t offset, std::size_t size) {
    auto pending = requests_.send(Packet::read, Writer().string(file).u64(offset).u32(size));
    Reply reply = co_await pending;
    Result<std::string> result{.refusal = refusal_in(reply, Packet::data)};
    if (result) {
        const std::size_t got = Reader(reply.body).string().size();
        if (got > size || got == 0) {
            proto::fail(Cause::malformed, "the sftp server sent ", got, " bytes when asked for ", size);
        }
        result.value = std::move(reply.body);
        result.value.erase(0, sizeof(std::uint32_t)).resize(got);
    } else if (result.refusal.kind == Refusal::Kind::end_of_file) {
        result.refusal = {};
    }
    co_return result;
}

Future<Refusal> RemoteStore::write(Handle file, std::uint64_t offset, std::string bytes) {
    const Writer fields = Writer().string(file).u64(offset).u32(bytes.size());
    return status_of(requests_.send(Packet::write, fields, std::move(bytes)));
}

Future<Refusal> RemoteStore::change(Handle file, Attributes attributes) {
    return status_of(requests_.send(Packet::fsetstat, put_attributes(Writer().string(file), attributes)));
}

/// Like OpenSSH, we pass over a server that cannot.
Future<Refusal> RemoteStore::sync(Handle file) {
    if (!proto::has(extensions_, fsync_extension)) {
        return Future<Refusal>::of({});
    }
    return status_of(requests_.send(Packet::extended, Writer().string(fsync_extension).string(file)));
}

Future<Refusal> RemoteStore::close(Handle file) {
    return status_of(requests_.send(Packet::close, Writer().string(file)));
}

} // namespace client::transfer
