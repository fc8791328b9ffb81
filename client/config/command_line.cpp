#include "client/config/command_line.hpp"

#include "client/system/getopt.hpp"
#include "client/system/io.hpp"

#include <array>

namespace client {
namespace {

/// A flag that only stands for a keyword.
struct Shorthand {
    char letter;
    std::string_view keyword;
    std::string_view value; ///< empty for the flag's own
    bool last_wins;
};

constexpr auto shorthands = std::to_array<Shorthand>({
    {'4', "AddressFamily", "inet", true},
    {'6', "AddressFamily", "inet6", true},
    {'A', "ForwardAgent", "yes", true},
    {'a', "ForwardAgent", "no", true},
    {'B', "BindInterface", "", true},
    {'b', "BindAddress", "", true},
    {'C', "Compression", "yes", true},
    {'c', "Ciphers", "", true},
    {'D', "DynamicForward", "", false},
    {'e', "EscapeChar", "", true},
    {'f', "ForkAfterAuthentication", "yes", true},
    {'f', "StdinNull", "yes", true},
    {'g', "GatewayPorts", "yes", true},
    {'I', "PKCS11Provider", "", true},
    {'J', "ProxyJump", "", false},
    {'K', "GSSAPIAuthentication", "yes", true},
    {'K', "GSSAPIDelegateCredentials", "yes", true},
    {'k', "GSSAPIDelegateCredentials", "no", true},
    {'L', "LocalForward", "", false},
    {'l', "User", "", false},
    {'m', "MACs", "", true},
    {'N', "SessionType", "none", true},
    {'N', "RequestTTY", "no", true},
    {'n', "StdinNull", "yes", true},
    {'P', "Tag", "", false},
    {'p', "Port", "", false},
    {'q', "LogLevel", "QUIET", true},
    {'R', "RemoteForward", "", false},
    {'S', "ControlPath", "", true},
    {'s', "SessionType", "subsystem", true},
    {'T', "RequestTTY", "no", true},
    {'W', "RequestTTY", "no", true},
    {'W', "SessionType", "none", true},
    {'w', "Tunnel", "point-to-point", false},
    {'w', "TunnelDevice", "", true},
    {'X', "ForwardX11", "yes", true},
    {'x', "ForwardX11", "no", true},
    {'Y', "ForwardX11", "yes", true},
    {'Y', "ForwardX11Trusted", "yes", true},
});

proto::Socket parse_tunnel(const std::string& text) {
    if (text.starts_with('/')) {
        return {.path = text};
    }
    const auto address = proto::Address::parse(text);
    if (!address || address->port == 0 || !address->user.empty()) {
        proto::fail("Bad stdio forwarding specification '", text, "'; -W takes host:port");
    }
    return {address->host, address->port};
}

} // namespace

void CommandLine::check_conflicts(char letter) const {
    const Options& options = given.options;
    if (letter == 'J' && (options.is_set("ProxyJump") || options.is_set("ProxyCommand"))) {
        proto::fail("-J may be given once, and not with ProxyCommand; separate hops with commas");
    }
    const std::string session_type = letter == 'N' ? "none" : "subsystem";
    if ((letter == 'N' || letter == 's') && options.is_set("SessionType") &&
        options.text("SessionType") != session_type) {
        proto::fail("Cannot specify -", letter, " with SessionType ", options.text("SessionType"));
    }
    if ((letter == 'W' || letter == 'O') && (tunnel || !control_verb.empty())) {
        proto::fail("only one -W or -O may be given");
    }
}

/// A file that is missing leaves the default keys in force.
void CommandLine::add_identity(const std::string& path) {
    const std::string expanded = path.starts_with('~') ? LocalUser::find().expand_home(path) : path;
    if (::access(expanded.c_str(), F_OK) == 0) {
        given.options.add("IdentityFile", expanded);
    } else {
        const std::string reason = proto::error_text();
        print_error("Warning: Identity file ", proto::printable(expanded), " not accessible: ", reason,
                    ".\n");
    }
}

void CommandLine::apply(char letter, const std::string& value) {
    Options& options = given.options;
    check_conflicts(letter);
    given.user_is_literal = given.user_is_literal || (letter == 'l' && !options.is_set("User"));
    for (const Shorthand& row : shorthands) {
        if (const std::string text(row.value.empty() ? value : row.value); row.letter == letter) {
            row.last_wins ? options.replace(row.keyword, text) : options.add(row.keyword, text);
        }
    }
    switch (letter) {
    case '1': proto::fail("SSH protocol v.1 is no longer supported");
    case 'E': log_file = value; break;
    case 'F': given.config_file = value; break;
    case 'G': dump_config = true; break;
    case 'i': add_identity(value); break;
    case 'M': options.replace("ControlMaster", options.on("ControlMaster") ? "ask" : "yes"); break;
    case 'O': control_verb = value; break;
    case 'Q': query = value; break;
    case 'V': show_version = true; break;
    case 'W':
        tunnel = parse_tunnel(value);
        given.is_tunnel = true;
        break;
    case 'Z': list_keys = true; break;
    case 't': options.replace("RequestTTY", options.on("RequestTTY") ? "force" : "yes"); break;
    case 'v': options.replace("LogLevel", proto::cat("DEBUG", std::min(++verbosity_, 3))); break;
    case 'o':
        if (const auto directive = Directive::parse(value)) {
            options.add(*directive);
        }
        break;
    default: break;
    }
}

CommandLine CommandLine::parse(const proto::Strings& arguments) {
    CommandLine line;
    FlagReader reader(arguments, ssh_flags);
    const auto read_flags = [&] {
        while (const auto flag = reader.next()) {
            line.apply(flag->letter, flag->value);
        }
    };
    read_flags();
    if (!reader.done()) {
        line.address = parse_destination(reader.take_operand());
        // Here, so that they win over flags after the host and lose to those before it.
        if (!line.address->user.empty()) {
            line.apply('l', line.address->user);
        }
        if (line.address->port != 0) {
            line.given.options.add("Port", proto::cat(line.address->port));
        }
        read_flags();
    }
    line.command = reader.rest();
    line.given.command = proto::join(line.command, " ");
    return line;
}

CommandLine CommandLine::parse_hosts(const proto::Strings& arguments) {
    CommandLine line;
    for (FlagReader reader(arguments, ssh_flags); !reader.done();) {
        if (const auto flag = reader.next()) {
            line.apply(flag->letter, flag->value);
        } else if (!reader.done()) {
            line.command.push_back(reader.take_operand());
        }
    }
    return line;
}

} // namespace client
