#include "client/config/tokens.hpp"

#include "client/config/values.hpp"

#include <array>
#include <boost/algorithm/hex.hpp>
#include <boost/uuid/detail/sha1.hpp>
#include <unistd.h>

namespace client {
namespace {

std::string local_host() {
    std::array<char, 256> name{};
    ::gethostname(name.data(), name.size() - 1);
    return name.data();
}

/// Not from OpenSSL, which would take longer to load than the client takes to run.
std::string sha1_hex(const std::string& text) {
    boost::uuids::detail::sha1 hash;
    hash.process_bytes(text.data(), text.size());
    boost::uuids::detail::sha1::digest_type digest{};
    hash.get_digest(digest);
    std::string hex;
    boost::algorithm::hex_lower(std::begin(digest), std::end(digest), std::back_inserter(hex));
    return hex;
}

/// Quoting would not do, as the token may stand inside the user's own quotes.
bool is_one_shell_word(std::string_view value) {
    // A machine account ends in `$`, which a shell leaves alone only if nothing follows, so even that is
    // refused.
    return !value.starts_with('-') && !value.ends_with('\\') && std::ranges::all_of(value, [](char letter) {
        return static_cast<unsigned char>(letter) >= 0x80 || proto::is_made_of({&letter, 1}, "._-:@%+/=,\\");
    });
}

} // namespace

std::string Tokens::last_jump_host() const {
    const std::string chain = options_.unless_none("ProxyJump");
    std::string hop = chain.substr(chain.rfind(',') + 1);
    hop.erase(0, hop.starts_with("ssh://") ? 6 : 0);
    return proto::Address::parse(hop).value_or(proto::Address()).host;
}

std::string Tokens::value_of(char token) const {
    const auto remote_user = [&] { return options_.is_set("User") ? options_.text("User") : user_.name; };
    switch (token) {
    case '%': return "%";
    case 'C':
        return sha1_hex(local_host() + host_ + options_.text("Port") + remote_user() + last_jump_host());
    case 'd': return user_.home;
    case 'h': return host_;
    case 'i': return proto::cat(::getuid());
    case 'j': return last_jump_host();
    case 'k': return options_.is_set("HostKeyAlias") ? options_.text("HostKeyAlias") : key_name_;
    case 'L': return local_host().substr(0, local_host().find('.'));
    case 'l': return local_host();
    case 'n': return name_;
    case 'p': return options_.text("Port");
    case 'r': return remote_user();
    case 'T': return "NONE";
    case 'u': return user_.name;
    default: proto::fail(proto::Cause::malformed, "unknown token %", token);
    }
}

std::string Tokens::expand(std::string_view text, Purpose purpose) const {
    std::string out;
    for (std::size_t at = 0; at < text.size(); ++at) {
        if (purpose == Purpose::plain && text.substr(at).starts_with("${")) {
            const auto end = std::min(text.find('}', at), text.size() - 1);
            out += expand_variables(text.substr(at, end + 1 - at));
            at = end;
        } else if (text[at] != '%') {
            out += text[at];
        } else if (++at == text.size()) {
            proto::fail(proto::Cause::malformed, text, " ends in a lone %");
        } else {
            const std::string value = value_of(text[at]);
            if (purpose == Purpose::shell && proto::has(std::string_view("hjknr"), text[at]) &&
                !is_one_shell_word(value)) {
                proto::fail("%", text[at], " is ", value,
                            ", which has characters that are not safe in a shell command");
            }
            out += value;
        }
    }
    return out;
}

std::string Tokens::command(std::string_view text) const {
    return expand(text, Purpose::shell);
}

std::string Tokens::text(std::string_view text) const {
    return expand(text, Purpose::plain);
}

std::string Tokens::text_or_literal(std::string_view text) const {
    try {
        return this->text(text);
    } catch (const proto::Failure& failure) {
        if (failure.cause() != proto::Cause::malformed) {
            throw;
        }
        return std::string(text);
    }
}

std::string Tokens::known_hosts_argument(std::string_view text) const {
    std::string out;
    std::size_t start = 0;
    const auto expand_until = [&](std::size_t end) {
        for (const char letter : this->text(text.substr(start, end - start))) {
            out.append(letter == '%' ? 2 : 1, letter);
        }
    };
    for (auto at = text.find('%'); at != std::string_view::npos && at + 1 < text.size();
         at = text.find('%', at + 2)) {
        if (proto::has(std::string_view("HIKft"), text[at + 1])) {
            expand_until(at);
            out += text.substr(at, 2);
            start = at + 2;
        }
    }
    expand_until(text.size());
    return out;
}

std::string expand_host_name(std::string_view pattern, const std::string& name) {
    std::string out;
    for (std::size_t at = 0; at < pattern.size(); ++at) {
        const auto pair = pattern.substr(at, 2);
        if (pattern[at] == '%' && pair != "%h" && pair != "%%") {
            proto::fail("HostName ", pattern, " may use only %h and %%");
        }
        out += pair == "%h" ? name : proto::cat(pattern[at]);
        at += pattern[at] == '%' ? 1 : 0;
    }
    return out;
}

} // namespace client
