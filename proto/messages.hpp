#pragma once

#include "proto/lasting.hpp"
#include "proto/target.hpp"

/// The messages between client and daemon. docs/development/protocol.md gives their order.
namespace proto {

struct WindowSize {
    static constexpr FrameType type = FrameType::resize;
    std::uint32_t columns = 0;
    std::uint32_t rows = 0;
    std::uint32_t width_pixels = 0;
    std::uint32_t height_pixels = 0;
    static auto fields(auto& self) {
        return std::tie(self.columns, self.rows, self.width_pixels, self.height_pixels);
    }
};

struct Terminal {
    std::string name;
    WindowSize size;
    std::string modes; ///< RFC 4254 section 8
    static auto fields(auto& self) { return std::tie(self.name, self.size, self.modes); }
};

/// A TCP host and port, or a Unix socket.
struct Socket {
    std::string host;
    std::uint16_t port = 0;
    std::string path;

    [[nodiscard]] std::string text() const { return path.empty() ? cat(host, " port ", port) : path; }
    bool operator==(const Socket&) const = default;
    static auto fields(auto& self) { return std::tie(self.host, self.port, self.path); }
};

struct Forward {
    enum class Kind : std::uint8_t { local, remote, dynamic, remote_dynamic };
    Kind kind = Kind::local;
    Socket listen; ///< host "localhost" for loopback, and empty for every address
    Socket connect;

    bool operator==(const Forward&) const = default;
    static auto fields(auto& self) { return std::tie(self.kind, self.listen, self.connect); }
};

struct Forwards {
    std::vector<Forward> list;
    bool must_succeed = false;
    bool replace_sockets = false;
    std::uint32_t socket_umask = 0177;
    /// Where a remote_dynamic forward may connect. Host `*` and port 0 stand for any.
    std::vector<Socket> permitted;
    static auto fields(auto& self) {
        return std::tie(self.list, self.must_succeed, self.replace_sockets, self.socket_umask,
                        self.permitted);
    }
};

/// What the helper on a copy's source is told.
struct SourceSide {
    bool may_link = true; ///< if not, the bytes are carried, and no port is opened
    std::string python;   ///< where the host has one, if that is known
    std::string user;     ///< who runs rsync, if neither root nor the login user
    Strings paths;        ///< what will be sent, whose size is the total in the copy's progress
    static auto fields(auto& self) { return std::tie(self.may_link, self.python, self.user, self.paths); }
};

/// What `broker rsync` lets the source do: send once, to this path on this host. The Run's command is the
/// arguments of the source's rsync, quoted for sh.
struct RemoteCopy {
    Target target;
    std::string path;
    std::string rsync_path; ///< the program on the receiving host
    Strings arguments;      ///< the user's own, which fix the options that the source may send
    SourceSide source_side;
    static auto fields(auto& self) {
        return std::tie(self.target, self.path, self.rsync_path, self.arguments, self.source_side);
    }
};

struct Run {
    static constexpr FrameType type = FrameType::run;
    enum class Kind : std::uint8_t { command, shell, subsystem, tunnel, nothing };
    Target target;
    Kind kind = Kind::command;
    std::string command; ///< or the subsystem's name
    Strings variables;   ///< NAME=value
    std::optional<Terminal> terminal;
    Socket tunnel; ///< `-W`
    Forwards forwards;
    std::string control_path;
    std::optional<RemoteCopy> remote_copy;
    bool attended = false;      ///< somebody, or some program, could answer a prompt on the terminal
    bool without_shims = false; ///< whatever the rules say, as the command records its environment
    bool is_master = false;     ///< its control path stands for this connection from now on
    bool without_agent =
        false; ///< the connection's forwarded agent is its master's, and not for this session
    bool needs_address = false; ///< in Started
    /// Makes it a held session, which status shows under this word. It waits for work, and the daemon ends
    /// its input when it wants the slot or the connection back.
    std::string held_as;
    bool reports_queue = false; ///< with Notice::Level::queued
    /// Where in the command a part begins that runs in sh with a fresh environment, as under sudo. Text that
    /// needs no quotes may be put there.
    std::optional<std::uint32_t> inner_shell_at;
    /// If set, the command fails with this once its terminal has stood at an ssh prompt for some seconds.
    std::string stall_error;
    /// ControlPersist, if OpenSSH would leave a master at the control path. The forwards then last as long.
    std::optional<std::chrono::seconds> persist;
    /// Where OpenSSH would log in anew, a held login serves only if the host shows that it is as good.
    bool wants_current_login = false;
    /// From ConnectionStatus::route. The daemon then reaches the host as that route's login did, and takes
    /// only `run` and `inventory_name` from `target`.
    std::optional<std::uint64_t> held_route;
    /// It is only a help to its caller, so it fails with Cause::no_slot rather than wait or log in.
    bool takes_only_free_slot = false;
    static auto fields(auto& self) {
        return std::tie(self.target, self.kind, self.command, self.variables, self.terminal, self.tunnel,
                        self.forwards, self.control_path, self.remote_copy, self.attended, self.without_shims,
                        self.is_master, self.without_agent, self.needs_address, self.held_as,
                        self.reports_queue, self.inner_shell_at, self.stall_error, self.persist,
                        self.wants_current_login, self.held_route, self.takes_only_free_slot);
    }
};

struct Login {
    static constexpr FrameType type = FrameType::login;
    Target target;
    std::chrono::seconds hold{0}; ///< 0 leaves the route's idle timeout alone
    std::optional<std::chrono::seconds> expires;
    static auto fields(auto& self) { return std::tie(self.target, self.hold, self.expires); }
};

/// ssh's `-O`.
struct Control {
    static constexpr FrameType type = FrameType::control;
    enum class Verb : std::uint8_t {
        check,
        stop,
        exit,
        forward,
        cancel,
        find_master, ///< the output is empty unless an open connection has served the master at the control
                     ///< path
    };
    Verb verb = Verb::check;
    Target target;
    std::string control_path;
    Forwards forwards;
    bool to_master = false;      ///< a master answers at the control path, and this is its target
    bool spares_masters = false; ///< `stop` and `exit` leave alone a connection that another master uses
    bool has_no_master = false;  ///< so `exit` only ends the callers that have the control path
    static auto fields(auto& self) {
        return std::tie(self.verb, self.target, self.control_path, self.forwards, self.to_master,
                        self.spares_masters, self.has_no_master);
    }
};

struct Logout {
    static constexpr FrameType type = FrameType::logout;
    std::vector<Address> hosts; ///< none for all; a route goes if any of them names it
    static auto fields(auto& self) { return std::tie(self.hosts); }
};

/// Asks the daemon to end now what finished runs of `broker with --forget` brought, which it would within a
/// second.
struct RunEnded {
    static constexpr FrameType type = FrameType::run_ended;
};

/// For the audit log: the caller is about to give a host's password to another host.
struct Handover {
    static constexpr FrameType type = FrameType::handover;
    std::string host;
    std::string account;
    std::string source;
    RunId run;
    static auto fields(auto& self) { return std::tie(self.host, self.account, self.source, self.run); }
};

/// For the audit log: a piece of work begins or ends inside a held session.
struct TaskNote {
    static constexpr FrameType type = FrameType::task_note;
    enum class Stage : std::uint8_t { begun, exited, not_run, lost };
    std::uint64_t number = 0;
    Stage stage = Stage::begun;
    std::string host;
    std::string module;
    std::string become_user;
    std::uint32_t status = 0;
    std::uint64_t bytes_sent = 0;
    std::uint64_t bytes_received = 0;
    static auto fields(auto& self) {
        return std::tie(self.number, self.stage, self.host, self.module, self.become_user, self.status,
                        self.bytes_sent, self.bytes_received);
    }
};

struct Reload {
    static constexpr FrameType type = FrameType::reload;
};

/// Tells the daemon, for `broker status`, that a call went to OpenSSH.
struct Fallback {
    static constexpr FrameType type = FrameType::fallback;
    std::string destination;
    std::string reason;
    RunId run = RunId::from_environment();
    static auto fields(auto& self) { return std::tie(self.destination, self.reason, self.run); }
};

struct Prompt {
    static constexpr FrameType type = FrameType::prompt;
    enum class Kind : std::uint8_t { password, passphrase, hidden, echoed, confirmation, sudo };
    Kind kind = Kind::hidden;
    std::string text;
    bool repeated = false;      ///< the previous answer was rejected
    bool for_jump_host = false; ///< so the target's password must not answer it
    bool for_source = false;    ///< of a grant, and not for its target
    static auto fields(auto& self) {
        return std::tie(self.kind, self.text, self.repeated, self.for_jump_host, self.for_source);
    }
};

struct Answer {
    static constexpr FrameType type = FrameType::answer;
    bool given = false; ///< false if nobody could be asked
    std::string text;
    static auto fields(auto& self) { return std::tie(self.given, self.text); }
};

/// A question from a ProxyCommand's ssh, for the caller that the token names.
struct RelayPrompt {
    static constexpr FrameType type = FrameType::relay_prompt;
    std::string token;
    std::string text;
    static auto fields(auto& self) { return std::tie(self.token, self.text); }
};

/// Asks the client how it would reach a `[[delegate]]` rule's target.
struct Resolve {
    static constexpr FrameType type = FrameType::resolve;
    Address address;
    static auto fields(auto& self) { return std::tie(self.address); }
};

struct Resolved {
    static constexpr FrameType type = FrameType::resolved;
    std::optional<Target> target;
    std::string error;
    static auto fields(auto& self) { return std::tie(self.target, self.error); }
};

/// Asks the client for something that takes the caller's own environment or credentials.
struct LocalOperation {
    static constexpr FrameType type = FrameType::local_operation;
    enum class Kind : std::uint8_t {
        run,                ///< the program in `words`, for its output
        kerberos_principal, ///< which also starts afresh for the next two
        kerberos_token, ///< for the service in `words`, in answer to the server's token in `input`, if any
        kerberos_sign,  ///< a MIC of `input`
    };
    Kind kind = Kind::run;
    Strings words;
    std::string input;
    Kerberos kerberos;
    static auto fields(auto& self) { return std::tie(self.kind, self.words, self.input, self.kerberos); }
};

struct LocalResult {
    static constexpr FrameType type = FrameType::local_result;
    std::string error; ///< empty on success
    std::string output;
    bool complete = false; ///< a Kerberos context needs no more tokens
    static auto fields(auto& self) { return std::tie(self.error, self.output, self.complete); }
};

/// The part of reaching a host that a debug notice announces.
enum class LoginStage : std::uint8_t {
    none,
    connecting,
    running_proxy,
    handshake,
    host_key,
    methods,
    reusing
};

struct Notice {
    static constexpr FrameType type = FrameType::notice;
    /// `queued` has no text. It comes every second while the caller waits for a free slot. `progress` is for
    /// a terminal only.
    enum class Level : std::uint8_t { error, info, banner, debug, queued, progress };
    Level level = Level::info;
    std::string text;
    LoginStage stage = LoginStage::none;
    static auto fields(auto& self) { return std::tie(self.level, self.text, self.stage); }
};

/// The command is on its way: from here on nothing is retried or left to OpenSSH, and stdin may be read.
struct Started {
    static constexpr FrameType type = FrameType::started;
    std::string server_version;
    std::string address;                     ///< the server's, in numbers; empty behind a proxy
    std::chrono::microseconds round_trip{0}; ///< 0 if it is not known
    static auto fields(auto& self) { return std::tie(self.server_version, self.address, self.round_trip); }
};

/// Lets the client send this many more bytes of input.
struct Credit {
    static constexpr FrameType type = FrameType::credit;
    std::uint32_t bytes = 0;
    static auto fields(auto& self) { return std::tie(self.bytes); }
};

/// The client has written this much output, which reopens the server's window.
struct Consumed {
    static constexpr FrameType type = FrameType::consumed;
    std::uint32_t bytes = 0;
    static auto fields(auto& self) { return std::tie(self.bytes); }
};

// The `done` frame carries one of these, by the request.

struct Exited {
    static constexpr FrameType type = FrameType::done;
    std::uint32_t status = 0;
    static auto fields(auto& self) { return std::tie(self.status); }
};

struct LoggedIn {
    static constexpr FrameType type = FrameType::done;
    std::string methods;
    bool was_held = false;
    std::optional<std::chrono::seconds> expires;
    static auto fields(auto& self) { return std::tie(self.methods, self.was_held, self.expires); }
};

struct ControlDone {
    static constexpr FrameType type = FrameType::done;
    std::string output; ///< what ssh prints
    static auto fields(auto& self) { return std::tie(self.output); }
};

struct LoggedOut {
    static constexpr FrameType type = FrameType::done;
    std::uint32_t routes = 0;
    static auto fields(auto& self) { return std::tie(self.routes); }
};

struct Reloaded {
    static constexpr FrameType type = FrameType::done;
    std::string path;
    static auto fields(auto& self) { return std::tie(self.path); }
};

struct Failed {
    static constexpr FrameType type = FrameType::failed;
    Cause cause = Cause::other;
    std::string reason;
    Hint hint;

    static Failed of(const Failure& failure) { return {failure.cause(), failure.reason(), failure.hint()}; }
    [[nodiscard]] Failure failure() const { return {cause, reason, hint}; }
    static auto fields(auto& self) { return std::tie(self.cause, self.reason, self.hint); }
};

/// How much input a client may send before its first Credit.
constexpr std::size_t initial_credit_bytes = 1 << 20;

/// The variable that carries a RelayPrompt's token to `broker-askpass`.
constexpr const char* prompt_token_variable = "BROKER_PROMPT_TOKEN";

} // namespace proto
