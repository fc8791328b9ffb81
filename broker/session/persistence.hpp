#pragma once

#include "broker/forward/forwarder.hpp"
#include "broker/pool/pool.hpp"

/// What ControlPersist gives a caller of OpenSSH: a master that lasts from one call to the next, with its
/// forwards. Here that is a note on a connection, under the ControlPath.
namespace broker {

/// Keeps the master at a request's ControlPath from lapsing. It makes one if the request would.
class MasterUse {
public:
    MasterUse(Route& route, const Lease& lease, const proto::Run& request);
    MasterUse(const MasterUse&) = delete;
    MasterUse& operator=(const MasterUse&) = delete;
    ~MasterUse();

    /// Starts the request's forwards. With `persist` they become the master's, and the result is null.
    /// Fails only if they must succeed.
    Task<std::unique_ptr<Forwarder>> start_forwards(std::shared_ptr<Caller> caller);

    /// For a held session that has had no work since then, and so has not been keeping the master alive.
    void set_idle_since(Time time) { idle_since_ = time; }

    struct Master;

private:
    [[nodiscard]] bool is_forwarded(const std::string& forward) const;

    const Lease& lease_;
    const proto::Run& request_;
    const Executor executor_;
    std::optional<Time> idle_since_;
    std::shared_ptr<Master> own_;
    std::vector<std::shared_ptr<Master>> masters_; ///< on any of the route's connections
};

/// Whether OpenSSH would still have a master at that path.
bool master_persists(const Route& route, const std::string& control_path);

bool master_has_forward(const Route& route, const std::string& control_path, const proto::Forward& forward);
void cancel_masters_forward(const Route& route, const std::string& control_path,
                            const proto::Forward& forward);

/// An account cannot be removed while it is logged in. So this retires the idle connections to the server's
/// other accounts that OpenSSH would have closed by now. Routes to one server share an executor.
void retire_other_accounts(const Pool& pool, const Route& route);

/// With its forwards.
void end_master(PooledConnection& pooled, const std::string& control_path);

} // namespace broker
