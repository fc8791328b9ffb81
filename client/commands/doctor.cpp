#include "client/ansible_support/plugin_check.hpp"
#include "client/ansible_support/setup.hpp"
#include "client/commands/entry_points.hpp"
#include "client/commands/inventory_flags.hpp"
#include "client/config/command_line.hpp"
#include "client/link/conversation.hpp"
#include "client/link/daemons.hpp"
#include "client/system/io.hpp"
#include "client/system/process.hpp"
#include "proto/base/locations.hpp"
#include "proto/status.hpp"

#include <array>

namespace client {
namespace {

using proto::cat;

struct Finding {
    enum class Grade : std::uint8_t { ok, note, broken };
    Grade grade;
    std::string text;
    std::string advice;
};
using enum Finding::Grade;

class Report {
public:
    /// A check that fails is a finding too, with `advice` as what to do.
    bool check(std::string_view subject, const std::function<Finding()>& examine,
               const std::string& advice = "") {
        try {
            return add(subject, examine());
        } catch (const proto::Failure& failure) {
            return add(subject, {broken, failure.what(), advice});
        }
    }

    bool add(std::string_view subject, const Finding& finding) {
        constexpr std::array<std::string_view, 3> labels{"ok    ", "note  ", "BROKEN"};
        print(labels.at(static_cast<std::size_t>(finding.grade)), "  ", subject,
              std::string(10 - subject.size(), ' '), proto::printable(finding.text), '\n');
        if (!finding.advice.empty()) {
            print(std::string(18, ' '), "-> ", proto::printable(finding.advice), '\n');
        }
        healthy_ = healthy_ && finding.grade != broken;
        return finding.grade != broken;
    }

    [[nodiscard]] bool healthy() const { return healthy_; }

private:
    bool healthy_ = true;
};

Finding check_socket() {
    const std::string path = proto::socket_path();
    return {ok, cat(path, proto::check_socket_folder(path) ? "" : " (made on first use)")};
}

Finding check_settings() {
    const Captured result = capture({beside_us("brokerd"), "--check"}, STDERR_FILENO);
    if (result.status != 0) {
        proto::fail(proto::trim(result.output));
    }
    const std::string path = proto::settings_path();
    return {ok, cat(path, ::access(path.c_str(), F_OK) == 0 ? "" : " (none, so the defaults apply)")};
}

Finding check_daemon() {
    const auto status = ask_running_daemon<proto::Status>(proto::StatusQuery());
    if (!status) {
        return {ok, cat("not running; ", proto::trim(capture({beside_us("brokerd"), "--version"}).output),
                        " starts on first use")};
    }
    if (const auto mismatch = mismatch_with(*status)) {
        return {note, mismatch->what, mismatch->advice};
    }
    if (!status->audit_loss.empty()) {
        return {note, status->audit_loss, "make room there, or set XDG_STATE_HOME and run `broker stop`"};
    }
    return {ok, cat("pid ", status->pid, ", release ", status->release,
                    ", connections held: ", status->connections.size())};
}

/// Only while something is held, or every rule would be named.
void check_rules(Report& report) {
    const auto status = ask_running_daemon<proto::Status>(proto::StatusQuery());
    if (!status || status->connections.empty()) {
        return;
    }
    for (const proto::UnmatchedRule& rule : status->unmatched_rules) {
        report.add(
            "rules",
            {note, cat("[[delegate]] ", rule.key, " = \"", rule.pattern, "\" matches nothing that is held"),
             rule.meant.empty()
                 ? "log in to that host, or compare the rule with `broker status`"
                 : cat("a rule matches addresses, not inventory names; did you mean \"", rule.meant, "\"?")});
    }
}

Finding check_agent() {
    const std::string socket = proto::environment("SSH_AUTH_SOCK");
    if (socket.empty()) {
        return {ok, "none; key files and passwords work without one"};
    }
    if (!proto::os::connect_unix(socket)) {
        return {note, cat("SSH_AUTH_SOCK is ", socket, ": ", proto::error_text()),
                "start one with `eval $(ssh-agent)`, or unset SSH_AUTH_SOCK"};
    }
    return {ok, socket};
}

std::optional<std::string> installed(const std::string& program) {
    try {
        return stock_program(program);
    } catch (const proto::Failure&) {
        return std::nullopt;
    }
}

Finding check_tools() {
    proto::Strings missing{"ssh", "sftp", "scp", "rsync"};
    std::erase_if(missing, [](const auto& program) { return installed(program).has_value(); });
    return missing.empty() ? Finding{ok, "ssh, sftp, scp and rsync are installed"}
                           : Finding{note, "not installed: " + proto::join(missing, ", "),
                                     "install openssh-client and rsync; some calls are passed on to them"};
}

Finding check_ansible() {
    if (!installed("ansible")) {
        return {ok, "not installed"};
    }
    const std::string program = configured_ssh_executable();
    if (proto::contains(program, "broker")) {
        return {ok, "ssh_executable is " + program};
    }
    if (!program.empty() && program != "ssh") {
        return {note, "ssh_executable is " + program + ", which `broker with` keeps",
                "have it run the `ssh` on PATH, or remove the setting"};
    }
    if (proto::has(proto::split(proto::environment("PATH"), ":"), tool_folder())) {
        return {ok, "the ssh on PATH is the broker's"};
    }
    return {note, "not set up to use the broker from here, unless the inventory sets ansible_ssh_executable",
            "run plays under `broker with`, or add `broker env --ansible-cfg` to ansible.cfg"};
}

void check_plugin(Report& report) {
    PluginCheck check;
    try {
        check = try_plugin();
    } catch (const proto::Failure& failure) {
        report.add("plugin", {broken, failure.what(), "see whether `ansible localhost -m ping` works"});
        return;
    }
    proto::Strings working;
    for (const auto& [feature, obstacle] : check.features) {
        if (obstacle.empty()) {
            working.push_back(feature);
        }
    }
    report.add("plugin", {ok, cat("with ", check.release, " these work: ", proto::join(working, ", "))});
    for (const auto& [feature, obstacle] : check.features) {
        if (!obstacle.empty()) {
            report.add("plugin", {note, cat(feature, " cannot work with ", check.release, ": ", obstacle),
                                  "upgrade ssh-broker, or use a release that `man broker` names"});
        }
    }
}

Finding left_to_openssh(const proto::Failure& failure) {
    return {note, failure.what(), "calls to this host go to OpenSSH's ssh, unpooled"};
}

std::string advice_for(const proto::Failure& failure) {
    if (failure.hint().kind == proto::Hint::Kind::check_name) {
        return "check the name, and HostName in ssh_config; if it is an inventory's name, add --inventory "
               "FILE";
    }
    if (failure.hint().kind == proto::Hint::Kind::check_host_key ||
        failure.hint().kind == proto::Hint::Kind::host_key_changed) {
        return "check the fingerprint with the host's owner; `ssh-keygen -R` removes an old key";
    }
    return failure.cause() == proto::Cause::denied
               ? "check the user, and the password or key"
               : "check the address and port, that sshd runs, and any firewall on the way";
}

/// The daemon's own account of a login. A notice says that a stage has begun, so only the next shows that it
/// went well.
class LoginStages {
public:
    explicit LoginStages(Report& report) : report_(report) {}

    void notice(const proto::Notice& notice) {
        if (!subject_of(notice.stage).empty()) {
            pass();
            current_ = notice;
        }
    }

    void succeed(const std::string& methods) {
        pass();
        report_.add("login", {ok, "by " + methods});
    }

    void stop(const Finding& finding) {
        // The list of methods is news, and not a stage that can fail.
        if (current_.stage == proto::LoginStage::methods || current_.stage == proto::LoginStage::none) {
            pass();
            report_.add("login", finding);
        } else {
            report_.add(subject_of(current_.stage), finding);
        }
    }

private:
    static std::string_view subject_of(proto::LoginStage stage) {
        switch (stage) {
        case proto::LoginStage::connecting: return "address";
        case proto::LoginStage::running_proxy: return "proxy";
        case proto::LoginStage::handshake: return "handshake";
        case proto::LoginStage::host_key: return "host key";
        case proto::LoginStage::methods: return "methods";
        case proto::LoginStage::reusing: return "reuse";
        default: return "";
        }
    }

    void pass() {
        if (current_.stage != proto::LoginStage::none) {
            report_.add(subject_of(current_.stage), {ok, current_.text});
        }
    }

    Report& report_;
    proto::Notice current_;
};

/// Nobody is asked for anything. `listed` is the host in an inventory, which may have its password.
void check_login(Report& report, const proto::Target& target, const InventoryHost* listed = nullptr) {
    LoginStages stages(report);
    std::optional<proto::Prompt> wanted;
    try {
        DaemonLink link = call_daemon(proto::to_frame(proto::Login{target}), 1);
        LocalOperations local;
        for (proto::Frame frame = link.await_frame();; frame = link.await_frame()) {
            if (frame.type == proto::FrameType::prompt) {
                const auto prompt = proto::decode<proto::Prompt>(frame.payload);
                const auto password = listed != nullptr ? listed->answer(prompt) : std::nullopt;
                wanted = password || prompt.repeated ? std::nullopt : std::optional(prompt);
                link.send_secret(password);
            } else if (frame.type == proto::FrameType::local_operation) {
                link.send(local.perform(proto::decode<proto::LocalOperation>(frame.payload)));
            } else if (frame.type == proto::FrameType::notice) {
                stages.notice(proto::decode<proto::Notice>(frame.payload));
            } else {
                stages.succeed(DaemonLink::expect<proto::LoggedIn>(frame).methods);
                return;
            }
        }
    } catch (const proto::Failure& failure) {
        if (failure.hint().kind == proto::Hint::Kind::use_inventory) {
            stages.stop(
                {note, failure.what(), cat("run `broker doctor --inventory FILE ", target.host.name, '`')});
        } else if (wanted) {
            const std::string command = listed != nullptr ? "broker login --inventory FILE " + listed->name
                                                          : target.host.login_command();
            const bool is_new_key = wanted->kind == proto::Prompt::Kind::confirmation;
            stages.stop({note, is_new_key ? "the host key is not known yet" : "a person must answer a prompt",
                         cat("run `", command, "` on a terminal")});
        } else if (failure.cause() == proto::Cause::needs_openssh) {
            stages.stop(left_to_openssh(failure));
        } else {
            stages.stop({broken, failure.what(), advice_for(failure)});
        }
    }
}

void check_host(Report& report, const std::string& host, const std::function<proto::Target()>& resolve,
                const InventoryHost* listed = nullptr) {
    std::optional<proto::Target> target;
    report.check(
        "route",
        [&]() -> Finding {
            try {
                target = resolve();
                return {ok, cat(host, " is ", target->describe())};
            } catch (const proto::Failure& failure) {
                if (failure.cause() != proto::Cause::needs_openssh) {
                    throw;
                }
                return left_to_openssh(failure);
            }
        },
        "mend that, and try again");
    if (target) {
        check_login(report, *target, listed);
    }
}

void check_inventory(Report& report, const InventorySelection& selection) {
    std::optional<Inventory> inventory;
    const auto read = [&]() -> Finding {
        inventory.emplace(selection).require_hosts();
        return {ok, cat(selection.pattern, " selects ", proto::count_of(inventory->hosts().size(), "host"))};
    };
    if (!report.check("inventory", read, "compare with `ansible --list-hosts`") || !inventory) {
        return;
    }
    for (const InventoryHost& host : inventory->hosts()) {
        check_host(report, host.name, [&] { return host.target(); }, &host);
    }
    for (const auto& [name, reason] : inventory->others()) {
        report.add("route", {note, reason});
    }
    if (const std::string errors = inventory->finish(); !errors.empty()) {
        report.add("inventory", {broken, errors});
    }
}

} // namespace

int doctor_main(const proto::Strings& arguments) {
    proto::Strings rest = arguments;
    const std::string description =
        "Checks the set-up, and each step of reaching a host:\n  broker doctor [ssh options] [HOST...]\n"
        "  broker doctor --inventory FILE [PATTERN]";
    InventoryFlags inventory("check this Ansible inventory's hosts, or those that a pattern selects");
    if (const auto status = inventory.parse_beside_ssh("doctor", description, {}, rest)) {
        return *status;
    }
    const auto line = CommandLine::parse_hosts(rest);
    const bool has_inventory = inventory.has_inventory();
    Report report;
    bool reachable =
        report.check("socket", check_socket, "mend the folder, or point BROKER_SOCKET into a private one");
    report.check("settings", check_settings, "mend that line; `man broker.toml` lists the keys");
    reachable =
        reachable && report.check("daemon", check_daemon,
                                  "see `broker logs`; if it does not answer, end it with `kill -KILL`");
    if (reachable) {
        check_rules(report);
    }
    report.check("agent", check_agent);
    report.check("tools", check_tools);
    report.check("ansible", check_ansible);
    if (installed("ansible")) {
        check_plugin(report);
    }
    if (reachable && has_inventory) {
        check_inventory(report, inventory.select_among(rest, line.command));
    } else if (reachable) {
        for (const auto& host : line.command) {
            check_host(report, host, [&] { return Destination(line.given, parse_account(host)).target(); });
        }
    }
    return report.healthy() ? 0 : 1;
}

} // namespace client
