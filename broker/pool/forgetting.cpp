#include "broker/pool/forgetting.hpp"

#include "broker/pool/route.hpp"

namespace broker {
namespace {

constexpr const char* run_ended = "the run of `broker with --forget` that brought it has ended";

void mark_leftovers(const Route& route, const proto::RunId& ended) {
    for (const auto& pooled : route.connections()) {
        for (ConnectionUser& user : pooled->users) {
            user.activity.has_outlived_run |= user.activity.subject.origin.run == ended;
        }
    }
}

bool is_in_use(const PooledConnection& pooled) {
    return std::ranges::any_of(pooled.users, [&](const ConnectionUser& user) {
        const bool is_leftover = user.activity.has_outlived_run && !user.activity.may_serve_others;
        return pooled.state().leases.at(user.lease).has_caller() && !is_leftover;
    });
}

} // namespace

void Forgetting::note_login(const proto::RunId& run, const Addition& added) {
    if (added.is_first_login) {
        *this = {};
    }
    if (run.forgets) {
        debt.has_whole_login |= added.is_first_login;
        has_secrets |= added.has_secrets;
        if (added.connection) {
            connections.push_back(*added.connection);
        }
    }
    note_use(run);
}

void Forgetting::note_use(const proto::RunId& run) {
    if (!proto::has(debt.runs, run) && run.is_alive()) {
        if (!is_pending()) {
            std::erase_if(debt.runs, [](const proto::RunId& earlier) { return !earlier.is_alive(); });
        }
        debt.runs.push_back(run);
    }
}

bool Forgetting::end_what_is_due(Route& route) {
    if (!is_pending()) {
        return false;
    }
    std::erase_if(debt.runs, [&](const proto::RunId& run) {
        const bool has_ended = !run.is_alive();
        if (has_ended) {
            mark_leftovers(route, run);
            last_ended = run;
        }
        return has_ended;
    });
    if (!debt.runs.empty()) {
        return false;
    }
    const audit::Origin origin{.run = last_ended};
    route.login.forget_brought_secrets(origin);
    if (debt.has_whole_login) {
        route.login.forget_secrets(origin);
    }
    auto brought = route.connections();
    std::erase_if(brought, [&](const auto& pooled) {
        return !debt.has_whole_login && !proto::has(connections, pooled->state().id);
    });
    if (route.has_waiting_callers() ||
        std::ranges::any_of(brought, [](const auto& pooled) { return is_in_use(*pooled); })) {
        return false;
    }
    for (const auto& pooled : brought) {
        pooled->dismissed = true;
        pooled->connection().close(run_ended);
    }
    if (debt.has_whole_login) {
        route.close(run_ended);
    }
    *this = {};
    return !brought.empty();
}

} // namespace broker
