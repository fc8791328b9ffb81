#pragma once

#include "broker/pool/connection_state.hpp"
#include "proto/run_id.hpp"

#include <vector>

namespace broker {

class Route;

/// What runs of `broker with --forget` have brought to one route. It ends once they are over, and so is every
/// other run and call that has used the route since. It lives on the route's executor.
struct Forgetting {
    /// The parts that a successor takes over.
    struct Debt {
        bool has_whole_login = false;   ///< nothing was held before
        std::vector<proto::RunId> runs; ///< those that were alive when last seen
        static auto fields(auto& self) { return std::tie(self.has_whole_login, self.runs); }
    };

    /// What one login has added to the route.
    struct Addition {
        bool is_first_login = false;
        bool has_secrets = false;
        std::optional<Id> connection; ///< none if it only stands for a login that `broker login` holds
    };

    Debt debt;
    bool has_secrets = false; ///< which the route's login can name
    proto::RunId last_ended;
    std::vector<Id> connections; ///< beside a login that was held before

    [[nodiscard]] bool is_pending() const {
        return debt.has_whole_login || has_secrets || !connections.empty();
    }

    void note_login(const proto::RunId& run, const Addition& added);
    void note_use(const proto::RunId& run);

    /// Says whether it has closed a connection.
    bool end_what_is_due(Route& route);
};

} // namespace broker
