#include "client/config/destination.hpp"

#include "client/config/canonical.hpp"
#include "client/config/reader.hpp"
#include "client/config/security.hpp"
#include "client/system/process.hpp"
#include "proto/base/locations.hpp"

#include <charconv>
#include <filesystem>

namespace client {
namespace {

using proto::Cause;
using proto::fail;
using proto::Strings;

constexpr std::size_t max_jump_hosts = 16;
constexpr std::size_t max_name_bytes = 1024;

std::string absolute(const std::string& path) {
    return path.empty() || path.starts_with('/') ? path : std::filesystem::absolute(path).string();
}

void check_name(std::string_view what, const std::string& name, std::string_view forbidden) {
    if (name.starts_with('-') || name.find_first_of(forbidden) != std::string::npos ||
        proto::printable(name) != name || name.size() > max_name_bytes) {
        fail(what, " contains invalid characters: ", name.substr(0, 80));
    }
}

void check_user(const std::string& name) {
    check_name("remote username", name, "'`\";&<>|(){}");
}

/// A variable that takes one of two words. Anything else is a mistake that must not pass for the default.
bool switched(const char* variable, std::string_view usual, std::string_view other) {
    const std::string value = proto::environment(variable);
    if (!value.empty() && value != usual && value != other) {
        fail(variable, " must be ", usual, " or ", other, ", not ", value);
    }
    return value == other;
}

proto::LoginOptions login_options_of(const Given& given) {
    const std::string file = given.config_file.value_or("");
    proto::LoginOptions login{proto::lower(file) == "none" ? file : absolute(file)};
    const Options& options = given.options;
    if (options.is_set("ProxyJump")) {
        login.route.insert(login.route.end(), {"-J", options.text("ProxyJump")});
    }
    if (options.is_set("ProxyCommand")) {
        // The hint goes to the log, and the command may hold a secret.
        login.route.insert(
            login.route.end(),
            {"-o", options.unless_none("ProxyCommand").empty() ? "ProxyCommand=none" : "ProxyCommand=..."});
    }
    for (const std::string_view keyword : {"HostName", "HostKeyAlias", "BindAddress"}) {
        if (options.is_set(keyword)) {
            login.route.insert(login.route.end(), {"-o", proto::cat(keyword, '=', options.text(keyword))});
        }
    }
    return login;
}

/// Unless it is asked to, OpenSSH sends no keepalives, and so outlasts an outage. Ours then only watch it.
proto::Keepalive keepalive_of(const Options& options) {
    constexpr std::chrono::seconds longest_outage = std::chrono::minutes(30);
    const std::chrono::seconds interval(options.number("ServerAliveInterval"));
    return {interval, options.is_set("ServerAliveInterval")
                          ? options.number("ServerAliveCountMax")
                          : static_cast<std::uint32_t>(longest_outage / interval)};
}

} // namespace

std::string decode_uri(std::string_view text) {
    std::string out;
    for (std::size_t at = 0; at < text.size(); ++at) {
        unsigned code = 0;
        if (text[at] != '%') {
            out += text[at] == '+' ? ' ' : text[at];
        } else if (const auto digits = text.substr(at + 1, 2);
                   std::from_chars(digits.begin(), digits.end(), code, 16).ptr == digits.begin() + 2 &&
                   code != 0) {
            out += static_cast<char>(code);
            at += 2;
        } else {
            fail("bad escape in the URI part ", text);
        }
    }
    return out;
}

proto::Address parse_destination(const std::string& text) {
    std::optional<proto::Address> address;
    if (text.starts_with("ssh://")) {
        const std::string rest = text.substr(6, text.size() - 6 - (text.ends_with('/') ? 1 : 0));
        address = proto::contains(rest, "/") ? std::nullopt : proto::Address::parse(rest);
        if (address) {
            address->user = decode_uri(address->user.substr(0, address->user.find(';')));
        }
    } else if (const auto at = text.rfind('@'); at != 0 && at + 1 != text.size()) {
        const std::string host = text.substr(at + 1);
        const bool bracketed = host.starts_with('[') && host.ends_with(']');
        address = {at == std::string::npos ? "" : text.substr(0, at),
                   bracketed ? host.substr(1, host.size() - 2) : host};
    }
    if (!address || address->host.empty()) {
        fail("'", text, "' is not [user@]host or ssh://[user@]host[:port]");
    }
    check_name("hostname", address->host, "'`\"$\\;&<>|(){}, \t");
    return *address;
}

proto::Address parse_account(const std::string& text) {
    const auto address = proto::Address::parse(text);
    const bool has_port = address && address->port != 0 && !text.starts_with("ssh://");
    proto::Address account = parse_destination(has_port ? text.substr(0, text.rfind(':')) : text);
    account.port = has_port ? address->port : account.port;
    return account;
}

Destination::Destination(const Given& given, const proto::Address& address)
    : config_file_(given.config_file), adapt_(given.adapt), options_(given.options), name_(address.host),
      host_(address.host), login_options_(login_options_of(given)),
      own_key_only_(given.options.on("IdentitiesOnly")) {
    const bool user_is_literal = given.user_is_literal || (!address.user.empty() && !options_.is_set("User"));
    if (!address.user.empty()) {
        options_.add("User", address.user);
    }
    if (address.port != 0) {
        options_.add("Port", proto::cat(address.port));
    }
    check_user(options_.text("User"));
    // Any other port is in the hint anyway. This one may be overriding ssh_config's.
    if (options_.is_set("Port") && options_.number("Port") == 22) {
        login_options_.route.insert(login_options_.route.end(), {"-p", "22"});
    }
    read_files(given.command, false);
    host_ = options_.is_set("HostName") ? expand_host_name(options_.text("HostName"), name_) : name_;
    host_ = canonical_name(is_numeric_address(host_) ? usual_spelling(host_, options_) : proto::lower(host_),
                           options_);
    check_name("HostName", host_, " \t");
    if (wants_final_pass_ || options_.text("CanonicalizeHostname") != "no") {
        // They have been acted on.
        for (const auto* keyword :
             {"CanonicalizeHostname", "CanonicalizeMaxDots", "CanonicalizeFallbackLocal"}) {
            options_.add(keyword, options_.text(keyword));
        }
        read_files(given.command, true);
    }
    options_.replace("HostName", host_);
    settle(given);
    if (!user_is_literal && options_.is_set("User")) {
        const std::string written = options_.text("User");
        options_.replace("User", tokens().text_or_literal(written));
        if (options_.text("User") != written) {
            check_user(options_.text("User"));
        }
    }
    options_.add("User", user_.name);
}

/// What one option implies for another, once all are known.
void Destination::settle(const Given& given) {
    if (given.is_tunnel) {
        options_.add("ClearAllForwardings", "yes");
        options_.add("ExitOnForwardFailure", "yes");
    }
    if (options_.on("ClearAllForwardings")) {
        options_.erase("Tunnel");
    }
    if (!options_.unless_none("ProxyJump").empty()) {
        options_.replace("ProxyUseFdpass", "no");
    }
    if (options_.is_set("HostKeyAlias")) {
        options_.replace("HostKeyAlias", proto::lower(options_.text("HostKeyAlias")));
    }
    const bool has_command = !given.command.empty() || !options_.unless_none("RemoteCommand").empty();
    const bool persists =
        options_.text("ControlPersist") != "no" && !options_.unless_none("ControlPath").empty();
    const bool is_quiet = proto::has(Strings{"QUIET", "SILENT", "FATAL", "ERROR"}, options_.text("LogLevel"));
    const bool cannot_ask = has_command || persists || is_quiet || options_.text("RequestTTY") == "no";
    if (options_.text("UpdateHostKeys") == "ask" && cannot_ask) {
        options_.replace("UpdateHostKeys", "no");
    }
    if (options_.number("ConnectionAttempts") == 0) {
        fail("ConnectionAttempts must be at least 1");
    }
}

void Destination::read_files(const std::string& command, bool final_pass) {
    using enum ConfigReader::Origin;
    ConfigReader reader(options_, user_, {host_, name_, final_pass, command});
    if (!config_file_) {
        reader.read_usual_files();
    } else if (proto::lower(*config_file_) != "none" && !reader.read_file(*config_file_, user, false)) {
        fail("Can't open user config file ", *config_file_, ": No such file or directory");
    }
    wants_final_pass_ = reader.wants_final_pass();
}

Strings Destination::paths(std::string_view keyword) const {
    Strings list = options_.all(keyword);
    std::erase_if(list, [](const auto& path) { return proto::lower(path) == "none"; });
    std::ranges::transform(list, list.begin(),
                           [&](const auto& path) { return absolute(tokens().path(path)); });
    return list;
}

Strings Destination::assigned_variables() const {
    Strings variables;
    for (const std::string& assignment : options_.all("SetEnv")) {
        const std::string prefix = assignment.substr(0, assignment.find('=') + 1);
        if (std::ranges::none_of(variables,
                                 [&](const auto& earlier) { return earlier.starts_with(prefix); })) {
            variables.push_back(prefix + tokens().text_or_literal(assignment.substr(prefix.size())));
        }
    }
    return variables;
}

std::string Destination::forwarded_agent() const {
    const std::string& own = options_.forwarded_socket();
    return options_.on("ForwardAgent") ? agent_socket(own.empty() ? options_.text("IdentityAgent") : own)
                                       : "";
}

std::string Destination::agent_socket(const std::string& value) const {
    if (value == "none") {
        return "";
    }
    if (value.empty() || value == "SSH_AUTH_SOCK" || (value.starts_with('$') && !value.starts_with("${"))) {
        return absolute(proto::environment(value.starts_with('$') ? value.c_str() + 1 : "SSH_AUTH_SOCK"));
    }
    return absolute(tokens().path(value));
}

std::string Destination::control_path() const {
    return absolute(tokens().path(options_.unless_none("ControlPath")));
}

proto::Host Destination::describe_host() const {
    if (const auto option = options_.needs_openssh()) {
        fail(Cause::needs_openssh, *option, " is set for ", name_, ", and only OpenSSH has it");
    }
    const std::string family = options_.text("AddressFamily");
    proto::Host host{
        .name = name_,
        .endpoint = {options_.text("User"), host_, static_cast<std::uint16_t>(options_.number("Port")),
                     options_.text("HostKeyAlias"), options_.text("BindAddress"),
                     tokens().command(options_.unless_none("ProxyCommand"))},
        .identity = {paths("IdentityFile"), paths("CertificateFile"),
                     agent_socket(options_.text("IdentityAgent")), options_.on("IdentitiesOnly")},
        .authentication = authentication_of(options_),
        .trust = trust_of(options_, tokens()),
        .algorithms = algorithms_of(options_),
        .keepalive = keepalive_of(options_),
        .family = family == "inet"    ? proto::Family::ipv4
                  : family == "inet6" ? proto::Family::ipv6
                                      : proto::Family::any,
        .connection_attempts = options_.number("ConnectionAttempts"),
        .forwarded_agent = forwarded_agent()};
    if (const std::uint32_t timeout = options_.number("ConnectTimeout"); timeout > 0) {
        host.connect_timeout = std::chrono::seconds(timeout);
    }
    host.authentication.own_key_only = own_key_only_;
    host.login_options = login_options_;
    host.rekey_limit = rekey_limit_of(options_);
    host.trust.user_files = paths("UserKnownHostsFile");
    host.trust.global_files = paths("GlobalKnownHostsFile");
    host.trust.revoked_files = paths("RevokedHostKeys");
    host.proxy_passes_socket = options_.on("ProxyUseFdpass") && !host.endpoint.proxy_command.empty();
    if (host.endpoint.proxy_command == "-") {
        fail(Cause::needs_openssh, "ProxyCommand - uses the caller's own stdin, which only OpenSSH can");
    }
    return host;
}

/// As in OpenSSH, a hop is configured by the files alone, and only the first may have a proxy of its own.
std::vector<proto::Host> Destination::jumps(std::size_t depth) const {
    std::string chain = options_.unless_none("ProxyJump");
    // OpenSSH passes it through a shell.
    std::erase_if(chain, [](char letter) { return letter == '"' || letter == '\''; });
    std::vector<proto::Host> hops;
    Strings earlier;
    for (const auto& text : proto::split(tokens().command(chain), ",")) {
        if (depth == max_jump_hosts) {
            fail("jumphost loop via ", text);
        }
        Given given{.config_file = config_file_, .is_tunnel = true};
        given.options.add("SessionType", "none");
        if (!hops.empty()) {
            given.options.add("ProxyCommand", "none"); // which shuts out ProxyJump too
        }
        const Destination hop(given, parse_destination(text.starts_with("ssh://") ? text : "ssh://" + text));
        std::ranges::move(hop.jumps(depth + 1), std::back_inserter(hops));
        hops.push_back(hop.describe_host());
        hops.back().is_jump = true;
        if (!earlier.empty()) {
            hops.back().login_options.route = {"-J", proto::join(earlier, ",")};
        }
        earlier.push_back(text);
        if (hops.size() > max_jump_hosts) {
            fail("the way to ", name_, " is over the limit of ", max_jump_hosts, " jump hosts");
        }
    }
    return hops;
}

proto::Target Destination::target() const {
    proto::Target target{describe_host(), jumps(0), !switched("BROKER_REUSE", "yes", "no")};
    static_cast<void>(switched("BROKER_FALLBACK", "auto", "never"));
    for (auto& jump : target.jumps) {
        jump.connect_timeout = std::min(jump.connect_timeout, target.host.connect_timeout);
        jump.authentication.batch_mode =
            jump.authentication.batch_mode || target.host.authentication.batch_mode;
    }
    const std::string& proxy =
        (target.jumps.empty() ? target.host : target.jumps.front()).endpoint.proxy_command;
    if (!proxy.empty()) {
        target.environment = proto::os::environment_variables();
        if (!proto::contains(proxy, "sshpass")) {
            std::erase_if(target.environment,
                          [](const std::string& entry) { return entry.starts_with("SSHPASS="); });
        }
    }
    if (!proxy.empty() || !target.host.trust.command.empty()) {
        std::error_code gone;
        target.directory = std::filesystem::current_path(gone);
    }
    target.wants_proxy_errors = options_.text("ControlPath") == "none";
    target.brings_password = runs_under_sshpass();
    target.run = proto::RunId::from_environment();
    adapt_(target);
    proto::Authentication& authentication = target.host.authentication;
    const bool can_be_asked =
        !authentication.batch_mode && (proto::has(authentication.methods, "password") ||
                                       proto::has(authentication.methods, "keyboard-interactive"));
    target.brings_password = target.brings_password && can_be_asked;
    authentication.own_key_only = authentication.own_key_only && !target.brings_password;
    return target;
}

} // namespace client
