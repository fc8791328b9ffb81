#pragma once

#include "broker/delegation/rules/shim_set.hpp"
#include "broker/delegation/transport/remote_shell.hpp"

#include <set>

namespace broker {

/// The shims of one command on a source host, and the shell there that reports their calls
/// (scripts/shim_shell.sh). No data passes through that shell, and it is replaced if it ends early, so a
/// transfer survives its loss. It lives on the source's executor.
class ShimShell {
public:
    /// On the source: the command, this shell, and the transfer.
    static constexpr std::size_t sessions_per_command = 3;

    /// Why a source cannot hold shims, and for how long not to try again.
    struct Obstacle {
        std::string reason;
        Time until;
    };
    /// Kept with a connection: whether its host has held shims before.
    struct Record {
        bool has_worked = false;
    };

    /// Whether anyone would see a prompt on the command's terminal.
    enum class Prompts : std::uint8_t { seen, unseen };

    /// `acquisition` is the command's.
    ShimShell(std::shared_ptr<Route> route, AcquireRequest acquisition, ShimSet shims);

    /// Sets the shims up. Fails as opening a session does.
    Task<std::optional<Obstacle>> start();

    /// Passes each call to `on_call`, once, until it is cancelled or the shell cannot be replaced.
    Task<> serve(std::function<void(ShimRequest)> on_call);

    /// `command`, for the source's login shell, with the shims first on its PATH; see proto::Run.
    [[nodiscard]] std::string wrap(std::string command, std::optional<std::uint32_t> inner_shell_at) const;

    /// The command that joins a session to a call's data, and tells the shim to go ahead.
    [[nodiscard]] std::string relay_command(const std::string& id) const;

    /// Ends a call with a status. Returns once the shim has it, or never will.
    Task<> finish(std::string id, std::uint32_t status, std::string errors);
    /// Leaves a call to the source's own ssh. The hint is shown if that fails too.
    Task<> pass(std::string id, Prompts prompts, std::string hint);

private:
    [[nodiscard]] std::string setup_script() const;
    [[nodiscard]] std::string sign_in() const;
    Task<> reply(std::string id, std::string word, std::string text);
    Task<> serve_shell(const std::function<void(ShimRequest)>& on_call);

    std::shared_ptr<Route> route_;
    AcquireRequest acquisition_;
    const ShimSet shims_;
    const std::string grant_name_;
    std::string folder_;
    std::string login_shell_;
    std::optional<RemoteShell> shell_;
    std::set<std::string> open_calls_;
    std::map<std::string, std::string> unacknowledged_; ///< replies, by call
    bool given_up_ = false;
    Condition changed_;
};

} // namespace broker
