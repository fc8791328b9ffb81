#include "client/mux/master.hpp"

#include "client/mux/claim.hpp"

namespace client {
namespace {

bool is_automatic(const Options& options) {
    return options.text("ControlMaster").starts_with("auto");
}

/// Whether the socket alone says where the call goes. Ansible's calls do not mean that: each is ready to be a
/// master, and one path may stand for a host behind two different bastions.
bool goes_by_socket(const Options& command_line, const Options& all, bool master_is_named) {
    const bool names_own_way = command_line.is_set("ProxyJump") || command_line.is_set("ProxyCommand");
    return command_line.is_set("ControlPath") && !names_own_way &&
           !is_automatic(master_is_named ? command_line : all);
}

/// How long to wait, and whether to ask, stay the caller's.
void adopt(proto::Target& target, proto::Target masters) {
    masters.host.keepalive = target.host.keepalive;
    masters.host.connect_timeout = target.host.connect_timeout;
    masters.host.authentication.batch_mode = target.host.authentication.batch_mode;
    masters.inventory_name = target.inventory_name;
    masters.prefers_to_queue = target.prefers_to_queue;
    target = std::move(masters);
}

} // namespace

Master follow_master(const Options& command_line, const Destination& destination, proto::Target& target) {
    const Options& all = destination.options();
    if (!target.reuse) {
        return Master::unrelated;
    }
    const Occupant occupant = occupant_of(destination.control_path());
    if (occupant.kind == Occupant::Kind::other && goes_by_socket(command_line, all, false)) {
        proto::fail(proto::Cause::needs_openssh, "the master at ", destination.control_path(),
                    " is OpenSSH's");
    }
    if (!occupant.claim) {
        return occupant.kind == Occupant::Kind::nobody ? Master::absent : Master::unrelated;
    }
    const mux::Claim& claim = *occupant.claim;
    const bool same_route = claim.target.route_key() == target.route_key();
    if (goes_by_socket(command_line, all, claim.is_explicit) || (same_route && claim.is_explicit)) {
        adopt(target, claim.target);
        return claim.is_explicit ? Master::named : Master::automatic;
    }
    if (same_route && !target.host.authentication.keys_are_named) {
        target.host.identity = claim.target.host.identity;
    }
    return Master::unrelated;
}

bool follow_master(const Options& command_line, const Destination& destination, proto::Run& request) {
    const bool wants_agent = !request.target.host.forwarded_agent.empty();
    const Master master = follow_master(command_line, destination, request.target);
    request.without_agent = !wants_agent && !request.target.host.forwarded_agent.empty();
    return master == Master::automatic || master == Master::named;
}

} // namespace client
