#include "client/mux/master.hpp"

#include "client/link/conversation.hpp"

namespace client {
namespace {

bool is_automatic(const Options& options) {
    return options.text("ControlMaster").starts_with("auto");
}

/// Whether the call could be counting on a master to know the way.
bool leaves_way_open(const Options& command_line) {
    return command_line.is_set("ControlPath") && !command_line.is_set("ProxyJump") &&
           !command_line.is_set("ProxyCommand");
}

bool copies_files(const proto::Run& request) {
    return request.kind == proto::Run::Kind::subsystem || request.command.starts_with("scp ");
}

bool has_lost_connection(const std::string& path, const mux::Claim& claim) {
    const auto done = ask_running_daemon<proto::ControlDone>(
        proto::Control{proto::Control::Verb::find_master, claim.target, path});
    return !done || done->output.empty();
}

/// How long to wait, and whether to ask, stay the caller's.
void adopt(proto::Target& target, proto::Target masters) {
    masters.host.keepalive = target.host.keepalive;
    masters.host.connect_timeout = target.host.connect_timeout;
    masters.host.authentication.batch_mode = target.host.authentication.batch_mode;
    masters.inventory_name = target.inventory_name;
    masters.prefers_to_queue = target.prefers_to_queue;
    masters.brings_password = target.brings_password;
    target = std::move(masters);
}

/// The claim of the master that the call means, if any.
std::optional<mux::Claim> follow(const Options& command_line, const Options& all, const std::string& path,
                                 proto::Target& target, bool takes_any_master) {
    const auto goes_by_socket = [&](bool master_is_named) {
        const bool means_this_master =
            !is_pooling_call(command_line) && (master_is_named || !is_automatic(all));
        return leaves_way_open(command_line) && (takes_any_master || means_this_master);
    };
    const Occupant occupant = target.reuse ? occupant_of(path) : Occupant();
    if (occupant.kind == Occupant::Kind::other && goes_by_socket(false)) {
        proto::fail(proto::Cause::needs_openssh, "the master at ", path, " is OpenSSH's");
    }
    // Which host it stands for cannot be read, and the call's own name for it may be another's.
    if (occupant.kind == Occupant::Kind::helper_of_other_version && goes_by_socket(false)) {
        proto::fail("the master at ", path,
                    " is from another version of the broker; end it, and start it again");
    }
    if (!occupant.claim) {
        return std::nullopt;
    }
    const mux::Claim& claim = *occupant.claim;
    const bool same_route = claim.target.route_key() == target.route_key();
    const bool is_meant = goes_by_socket(claim.is_explicit) || (same_route && claim.is_explicit);
    if (is_meant && living_occupant_of(path).claim) {
        adopt(target, claim.target);
        return claim;
    }
    if (!is_meant && same_route && !target.host.authentication.keys_are_named) {
        target.host.identity = claim.target.host.identity;
    }
    return std::nullopt;
}

/// What the master forwards already is no news, and its limits hold.
void follow(proto::Forwards& wanted, const proto::Forwards& masters) {
    std::erase_if(wanted.list,
                  [&](const proto::Forward& forward) { return proto::has(masters.list, forward); });
    wanted.permitted = masters.permitted;
}

} // namespace

bool is_pooling_call(const Options& command_line) {
    return is_automatic(command_line) || command_line.is_set("ControlPersist");
}

Occupant living_occupant_of(const std::string& path) {
    Occupant occupant = occupant_of(path);
    if (occupant.claim && has_lost_connection(path, *occupant.claim)) {
        release_control_path(path, occupant.claim->target);
        return {};
    }
    return occupant;
}

bool follow_master(const Given& given, const Options& all, proto::Run& request) {
    const bool wants_agent = !request.target.host.forwarded_agent.empty();
    const auto master = follow(given.options, all, request.control_path, request.target,
                               given.copies_need_master && copies_files(request));
    if (master) {
        request.without_agent = !wants_agent && !request.target.host.forwarded_agent.empty();
        follow(request.forwards, master->forwards);
    }
    return master.has_value();
}

bool follow_master(const Options& command_line, const Options& all, proto::Control& request) {
    const auto master = follow(command_line, all, request.control_path, request.target, false);
    if (master && request.verb == proto::Control::Verb::forward) {
        follow(request.forwards, master->forwards);
    }
    return master.has_value();
}

} // namespace client
