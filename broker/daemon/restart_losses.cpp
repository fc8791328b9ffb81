#include "broker/daemon/restart_losses.hpp"

#include "broker/pool/route_restart.hpp"

#include <set>

namespace broker {

Task<proto::Strings> check_restart_losses(const Pool& pool, bool force) {
    std::vector<RestartOutlook> routes;
    std::set<std::string> repeatable;
    const std::function<void(Route&)> collect = [&](Route& route) {
        if (const RestartOutlook& outlook = routes.emplace_back(restart_outlook(route));
            outlook.can_log_in_alone) {
            repeatable.insert(outlook.route_key);
        }
    };
    co_await visit_routes(pool.routes(), collect);

    const auto is_repeatable = [&](const std::string& jump) { return repeatable.contains(jump); };
    proto::Strings lost;
    for (const RestartOutlook& route : routes) {
        if (route.is_in_first_login && !force) {
            proto::fail("a login to ", route.text,
                        " is under way; nothing was done, so try again after it, or give it up with --force");
        }
        if (route.needs_person || !std::ranges::all_of(route.jumps_with_secrets, is_repeatable)) {
            lost.push_back(route.text);
        }
    }
    if (!lost.empty() && !force) {
        proto::fail("only a person could log in again to ", proto::join(lost, ", "),
                    "; nothing was done, and `broker restart --force` gives those logins up");
    }
    co_return lost;
}

} // namespace broker
