#include "broker/auth/key_file.hpp"

#include "broker/hostkeys/public_key.hpp"
#include "broker/libssh2/private_key.hpp"
#include "proto/base/at_exit.hpp"
#include "proto/base/bytes.hpp"
#include "proto/base/file.hpp"

namespace broker {
namespace {

constexpr std::size_t max_file_bytes = 64 << 10;
constexpr std::string_view openssh_begin = "-----BEGIN OPENSSH PRIVATE KEY-----";
constexpr std::string_view openssh_magic{"openssh-key-v1\0", 15};

std::optional<std::string> public_key_in(std::string_view text) {
    const auto words = proto::split(text.substr(text.starts_with("\xef\xbb\xbf") ? 3 : 0), " \t\r\n");
    return words.size() >= 2 ? parse_public_key(words[0], words[1]) : std::nullopt;
}

/// OpenSSH's PROTOCOL.key keeps the cipher's name and the public key in the clear.
void read_openssh_header(std::string_view text, KeyFile& key) {
    std::string base64;
    std::string bytes;
    const proto::AtExit wipe([&] {
        proto::wipe(base64);
        proto::wipe(bytes);
    });
    base64.reserve(text.size());
    text.remove_prefix(text.find(openssh_begin) + openssh_begin.size());
    std::ranges::copy_if(text.substr(0, text.find('-')), std::back_inserter(base64),
                         [](char letter) { return static_cast<signed char>(letter) > ' '; });
    bytes = from_base64(base64).value_or("");
    proto::Reader in(bytes);
    if (in.take(openssh_magic.size()) == openssh_magic) {
        key.encrypted = in.string() != "none";
        in.string();
        in.string();
        in.u32();
        key.public_key = in.string();
    }
}

} // namespace

std::optional<KeyFile> KeyFile::load(const std::string& path) {
    proto::File file = proto::read_file(path, max_file_bytes).value_or(proto::File());
    const proto::AtExit wipe([&] { proto::wipe(file.contents); });
    const std::string_view text = file.contents;
    const bool is_private = proto::contains(text, "PRIVATE KEY-----");
    if (text.empty() || (!is_private && public_key_in(text))) {
        return std::nullopt;
    }
    if (is_private && file.ours && (file.mode & 077) != 0) {
        proto::fail("key ", path, " is ignored, as other users can read it; chmod 600 it");
    }
    return parse(path, text);
}

KeyFile KeyFile::parse(const std::string& path, std::string_view text) {
    KeyFile key{path, Secret(text)};
    try {
        if (proto::contains(text, openssh_begin)) {
            read_openssh_header(text, key);
        } else if (proto::contains(text, "PRIVATE KEY-----")) {
            key.encrypted = proto::contains(text, "ENCRYPTED");
            key.public_key = key.encrypted ? "" : public_key_of(key.contents, Secret("")).value_or("");
        }
        if (key.encrypted || !key_type(key.public_key).empty()) {
            return key;
        }
    } catch (const proto::Failure&) {
        key.public_key.clear();
    }
    proto::fail("key ", path, " is not a private key in OpenSSH's format or PEM");
}

std::optional<std::string> load_public_key(const std::string& path) {
    try {
        proto::File file = proto::read_file(path, max_file_bytes).value_or(proto::File());
        const proto::AtExit wipe([&] { proto::wipe(file.contents); });
        return proto::contains(file.contents, "PRIVATE KEY-----") ? std::nullopt
                                                                  : public_key_in(file.contents);
    } catch (const proto::Failure&) {
        return std::nullopt;
    }
}

} // namespace broker
