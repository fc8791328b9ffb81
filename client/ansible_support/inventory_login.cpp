#include "client/ansible_support/inventory_login.hpp"

#include "client/system/io.hpp"
#include "client/system/process.hpp"

#include <map>
#include <set>
#include <sys/wait.h>

namespace client {
namespace {

constexpr std::size_t max_parallel_logins = 16;
constexpr std::size_t max_report_bytes = 4096;

struct Member {
    InventoryHost host;
    proto::Target target;

    /// How many other logins lie on the way to it.
    [[nodiscard]] std::size_t depth() const {
        const proto::Host& nearest = target.jumps.empty() ? target.host : target.jumps.front();
        return target.jumps.size() + (nearest.endpoint.proxy_command.empty() ? 0 : 1);
    }
};

/// The exit status of a child that tries one login.
enum class Attempt : std::uint8_t { succeeded, failed, needs_person };

/// With the inventory's password, and otherwise `fallback`'s answer.
std::string log_in_member(const Member& member, const LoginRun& run, const Conversation::Asker& fallback) {
    try {
        return member.host.name + "  " + run.log_in(member.target, {}, [&](const proto::Prompt& prompt) {
            const auto password = member.host.answer(prompt);
            return password ? password : fallback(prompt);
        });
    } catch (const proto::Failure& failure) {
        throw proto::Failure(failure.cause(), member.host.name + ": " + failure.reason(), failure.hint());
    }
}

Attempt try_unattended(const Member& member, const LoginRun& run, int report) {
    bool was_asked = false;
    try {
        write_all(report, log_in_member(member, run, [&](const proto::Prompt& prompt) {
                              was_asked = was_asked || !prompt.repeated;
                              return std::nullopt;
                          }).substr(0, max_report_bytes));
        return Attempt::succeeded;
    } catch (const proto::Failure& failure) {
        write_all(report, explain_login_failure(failure).substr(0, max_report_bytes));
        return was_asked ? Attempt::needs_person : Attempt::failed;
    }
}

/// Gives those that need a person.
std::vector<const Member*> log_in_unattended(const std::vector<Member>& members, LoginRun& run) {
    std::map<pid_t, std::pair<const Member*, proto::Fd>> children;
    std::vector<const Member*> left;
    for (auto next = members.begin(); next != members.end() || !children.empty();) {
        if (next != members.end() && children.size() < max_parallel_logins) {
            auto pipe = proto::os::make_pipe();
            const pid_t pid =
                fork_to([&] { return static_cast<int>(try_unattended(*next, run, pipe.second.get())); });
            children[pid] = {&*next++, std::move(pipe.first)};
            continue;
        }
        int status = 0;
        const auto child = children.extract(::wait(&status));
        if (child.empty()) {
            continue;
        }
        const auto& [member, report] = child.mapped();
        const std::string text = read_all(report.get(), max_report_bytes, "a login's report");
        const auto attempt = WIFEXITED(status) ? static_cast<Attempt>(WEXITSTATUS(status)) : Attempt::failed;
        if (attempt == Attempt::needs_person) {
            left.push_back(member);
        } else if (attempt == Attempt::succeeded) {
            run.report_success(text);
        } else {
            run.report_failure(text.empty() ? member->host.name + ": the login was cut short" : text);
        }
    }
    std::ranges::sort(left);
    return left;
}

bool is_limit(const std::string& flag) {
    return flag.starts_with("--limit=");
}

bool logs_in_unasked(const proto::Target& target) {
    try {
        Conversation conversation(proto::Login{target}, {});
        conversation.ask_with([](const proto::Prompt&) { return std::nullopt; });
        conversation.await<proto::LoggedIn>();
        return true;
    } catch (const proto::Failure&) {
        return false;
    }
}

/// The routes of the jump hosts that are not members, and that want something which the inventory may have.
std::set<std::string> missing_bastions(const std::vector<Member>& members) {
    std::set<std::string> seen;
    for (const Member& member : members) {
        seen.insert(member.target.route_key());
    }
    std::set<std::string> missing;
    for (const Member& member : members) {
        for (proto::Target jump = member.target; !jump.jumps.empty();) {
            jump = jump.last_jump();
            if (seen.insert(jump.route_key()).second && !logs_in_unasked(jump)) {
                missing.insert(jump.route_key());
            }
        }
    }
    return missing;
}

/// Adds the bastions that the pattern left out. That takes a second run of Ansible, which it gives.
std::unique_ptr<Inventory> add_bastions(const InventorySelection& selection, std::vector<Member>& members,
                                        LoginRun& run) {
    std::set<std::string> missing = missing_bastions(members);
    if (missing.empty()) {
        return nullptr;
    }
    InventorySelection everything{"all", selection.ansible_flags, selection.ssh_options};
    std::erase_if(everything.ansible_flags, is_limit);
    auto inventory = std::make_unique<Inventory>(everything);
    for (const InventoryHost& host : inventory->hosts()) {
        try {
            if (const proto::Target target = host.target(); missing.erase(target.route_key()) > 0) {
                members.push_back({host, target});
                run.expect(1);
            }
        } catch (const proto::Failure&) {
            continue; // not a host that was asked for
        }
    }
    return inventory;
}

} // namespace

int log_in_to_inventory(const InventorySelection& selection, LoginRun& run) {
    Inventory inventory(selection);
    inventory.require_hosts();
    run.expect(inventory.hosts().size());
    std::vector<Member> members;
    for (const InventoryHost& host : inventory.hosts()) {
        try {
            members.push_back({host, host.target()});
        } catch (const proto::Failure& failure) {
            run.report_failure(host.name + ": " + failure.what());
        }
    }
    const bool is_part = selection.pattern != "all" || std::ranges::any_of(selection.ansible_flags, is_limit);
    const auto second_run = is_part ? add_bastions(selection, members, run) : nullptr;
    std::map<std::size_t, std::vector<Member>> by_depth;
    for (Member& member : members) {
        by_depth[member.depth()].push_back(std::move(member));
    }
    const Conversation::Asker ask_person = [&](const proto::Prompt& prompt) { return run.ask(prompt, {}); };
    for (auto level = by_depth.begin(); level != by_depth.end() && !run.stopped(); ++level) {
        for (const Member* member : log_in_unattended(level->second, run)) {
            run.attend([&] { return log_in_member(*member, run, ask_person); });
        }
    }
    return inventory.finish_aloud() ? run.status() : proto::failure_status;
}

} // namespace client
