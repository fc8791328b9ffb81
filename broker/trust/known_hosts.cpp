#include "broker/trust/known_hosts.hpp"

#include "broker/system/crypto.hpp"
#include "broker/trust/public_key.hpp"
#include "proto/failure.hpp"
#include "proto/fd.hpp"
#include "proto/pattern.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

namespace broker {
namespace {

constexpr std::string_view hash_prefix = "|1|";
constexpr std::size_t salt_bytes = 20;

std::string hashed(const std::string& name, std::string_view salt) {
    return proto::cat(hash_prefix, to_base64(salt), '|', to_base64(hmac_sha1(salt, name)));
}

bool names_host(std::string_view field, const std::string& name) {
    if (!field.starts_with(hash_prefix)) {
        return proto::matches_list(proto::split(proto::lower(field), ","), name);
    }
    const auto rest = field.substr(hash_prefix.size());
    const auto salt = from_base64(rest.substr(0, rest.find('|')));
    return salt && hashed(name, *salt) == field;
}

std::optional<KnownHost> parse_line(std::string_view line, const std::string& name) {
    auto words = proto::split(line, " \t");
    KnownHost entry;
    if (!words.empty() && words[0].starts_with('@')) {
        const std::string marker = proto::lower(words[0]);
        if (marker != "@revoked" && marker != "@cert-authority") {
            return std::nullopt;
        }
        entry.marker = marker == "@revoked" ? KnownHost::Marker::revoked : KnownHost::Marker::authority;
        words.erase(words.begin());
    }
    if (words.size() < 3 || words[0].starts_with('#') || !names_host(words[0], name)) {
        return std::nullopt;
    }
    entry.key = parse_public_key(proto::lower(words[1]), words[2]).value_or("");
    return entry.key.empty() ? std::nullopt : std::optional(entry);
}

} // namespace

std::vector<KnownHost> find_known_hosts(std::string_view contents, const std::string& path,
                                        const std::string& name) {
    std::vector<KnownHost> found;
    std::size_t number = 0;
    for (const auto line : proto::lines_of(contents, path)) {
        ++number;
        if (auto entry = parse_line(line, name)) {
            entry->where = proto::cat(path, ':', number);
            found.push_back(std::move(*entry));
        }
    }
    return found;
}

void add_known_host(const std::string& path, const std::string& name, std::string_view key, NameStyle style) {
    if (!proto::is_made_of(name, "._-:[]%@+/") || name.starts_with('@')) {
        proto::fail("the name ", name, " cannot stand in known_hosts");
    }
    if (const std::string folder = path.substr(0, path.rfind('/')); folder.ends_with("/.ssh")) {
        ::mkdir(folder.c_str(), 0700);
    }
    const proto::Fd file(::open(path.c_str(), O_RDWR | O_APPEND | O_CREAT | O_NONBLOCK | O_CLOEXEC, 0600));
    if (!file) {
        proto::fail_errno(path);
    }
    // O_APPEND keeps lines whole. The lock only spares us a blank line, so it is not worth waiting for.
    const bool locked = ::flock(file.get(), LOCK_EX | LOCK_NB) == 0;
    const off_t size = ::lseek(file.get(), 0, SEEK_END);
    char last = '\n';
    const bool unterminated = size > 0 && ::pread(file.get(), &last, 1, size - 1) == 1 && last != '\n';
    const std::string line = proto::cat(
        unterminated ? "\n" : "", style == NameStyle::hashed ? hashed(name, random_bytes(salt_bytes)) : name,
        ' ', key_type(key), ' ', to_base64(key), '\n');
    errno = ENOSPC;
    if (::write(file.get(), line.data(), line.size()) != std::ssize(line)) {
        const std::string reason = proto::error_text();
        const bool undone = locked && ::ftruncate(file.get(), size) == 0;
        proto::fail(path, ": ", reason, undone ? "" : "; its last line may be incomplete");
    }
}

} // namespace broker
