#pragma once

#include "broker/delegation/transfer.hpp"

namespace broker {

/// What one command on a source may have the broker carry. Destroying it ends its transfers.
/// It lives on the source's lane.
class Grant {
public:
    struct Terms;

    explicit Grant(std::shared_ptr<Terms> terms);
    Grant(const Grant&) = delete;
    Grant& operator=(const Grant&) = delete;
    ~Grant();

    /// The command to send in place of the caller's.
    [[nodiscard]] std::string wrap(const std::string& command) const;

    /// Takes no new transfers. Those under way may still report how they ended.
    void expire();

    /// Gives up on delegation from this source for now, so that the command itself can run.
    void forgo(const std::string& reason);

private:
    std::shared_ptr<Terms> terms_;
    std::string token_;
    JobSet transfers_;
};

/// Gives out grants, by broker.toml's rules and for `broker rsync`. Usable from any lane.
class Delegator {
public:
    Delegator(Pool& pool, Journal& journal) : pool_(pool), journal_(journal) {}

    /// Null if the command is to be passed on as it is. Runs on the source's lane.
    Task<std::unique_ptr<Grant>> grant(std::shared_ptr<Caller> caller, Route& source,
                                       const proto::Run& request);

private:
    Pool& pool_;
    Journal& journal_;
    Directory<Depot> depots_;
};

} // namespace broker
