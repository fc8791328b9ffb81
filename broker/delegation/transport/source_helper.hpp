#pragma once

#include "broker/async/weak_registry.hpp"
#include "broker/delegation/transport/remote_shell.hpp"

namespace broker {

/// The program on a source that serves all its copies through one session (copy_helper/switchboard.py). It
/// stays a moment after the last one. It lives on the source's executor, and keeps itself alive.
class SourceHelper {
public:
    /// One copy's stream of HelperMessages. Closing it ends that copy on the source.
    struct Port {
        proto::Fd socket;
        proto::Strings names; ///< by which the controller knows the source
    };

    /// Adds a copy to the route's helper, which it starts if there is none. `python` may name the host's.
    /// Fails if the source cannot be reached, or cannot run a helper.
    static Task<Port> add_copy(WeakRegistry<SourceHelper>& helpers, std::shared_ptr<Route> source,
                               AcquireRequest acquisition, std::string python);

private:
    enum class Phase : std::uint8_t { starting, serving, ended };

    static Task<> live(std::shared_ptr<SourceHelper> self, std::shared_ptr<Route> source,
                       AcquireRequest acquisition, std::string python);
    Task<> start(Route& source, const AcquireRequest& acquisition, const std::string& python);
    Task<> serve();
    void pass_down();
    void pass_up();
    [[nodiscard]] bool takes_copies();

    Phase phase_ = Phase::starting;
    std::string failure_ = "its helper has ended";
    std::optional<RemoteShell> shell_;
    std::map<std::uint32_t, Stream> copies_;
    std::uint32_t last_copy_ = 0;
    Condition changed_;
};

/// Its address and its name, which another host may be able to use too.
proto::Strings known_names_of(const PooledConnection& pooled);

/// The Pythons to look for on a host.
proto::Strings usual_pythons();

} // namespace broker
