#include "broker/delegation/transport/link.hpp"

#include "broker/crypto/link_key.hpp"
#include "broker/delegation/transport/python_program.hpp"
#include "broker/delegation/transport/source_helper.hpp"
#include "delegation_scripts.hpp"

namespace broker {
namespace {

using Kind = HelperMessage::Kind;

constexpr Duration target_end_timeout = 15s;
constexpr Duration link_failure_memory = 10min;

void send_keys(CopyEnd& end, const LinkKey& own, const LinkKey& other) {
    std::string keys = proto::cat(own.private_key.view(), '\0', own.certificate, '\0', other.certificate);
    end.send(Kind::keys, keys);
    proto::wipe(keys);
}

/// How far one end has come.
struct Side {
    CopyEnd& end;
    const char* name;
    bool has_offered = false;
    bool dials_failed = false;
    bool is_linked = false;
    bool has_given_up = false; ///< its listener waited in vain
    std::string obstacle;

    /// False for a message that is not about the link.
    bool take(const HelperMessage& message, CopyEnd& peer) {
        switch (message.kind) {
        case Kind::offer:
            if (!std::exchange(has_offered, true)) {
                peer.send(Kind::offer, LinkOffer::parse(message.payload, end.names).text());
            }
            return true;
        case Kind::dials_failed: dials_failed = true; return true;
        case Kind::gave_up: has_given_up = true; return true;
        case Kind::linked: is_linked = true; return true;
        case Kind::unlink:
            obstacle = proto::cat("the ", name, "'s Python cannot make one (",
                                  proto::printable(message.payload.substr(0, 200)), ')');
            return true;
        default: return false;
        }
    }

    void listen(CopyEnd& peer, const std::function<void(const HelperMessage&)>& other) {
        while (const auto message = is_linked ? std::nullopt : end.receive()) {
            if (!take(*message, peer)) {
                other(*message);
            }
        }
        if (end.ended() && obstacle.empty() && !has_given_up) {
            obstacle = proto::cat("the helper on the ", name, " has ended");
        }
    }
};

/// Nothing once both ends are linked. The ends keep the time themselves, since an outage of the controller
/// would make any deadline here pass.
Task<std::optional<LinkObstacle>> introduce(SourceEnd& source_end, TargetEnd& target_end,
                                            const std::function<void(const HelperMessage&)>& other) {
    Condition changed;
    source_end.stream.on_change(changed.waker());
    target_end.shell.channel().on_change(changed.waker());
    Side source{source_end, "source"};
    Side target{target_end, "target"};
    while (true) {
        const Time keepalive = target_end.shell.session().lease->keep_alive(target_end.shell.channel());
        source.listen(target_end, other);
        target.listen(source_end, [](const HelperMessage&) {});
        target_end.shell.flush();
        std::optional<LinkObstacle> obstacle;
        if (source.dials_failed && target.dials_failed && !source.is_linked && !target.is_linked) {
            obstacle = {"neither host can reach the other, as behind a firewall"};
        } else if (!source.obstacle.empty() || !target.obstacle.empty()) {
            obstacle = {source.obstacle.empty() ? target.obstacle : source.obstacle};
        } else if (source.has_given_up || target.has_given_up) {
            obstacle = {"the controller lost touch with a host while they were linking", false};
        }
        if (obstacle || (source.is_linked && target.is_linked)) {
            co_return obstacle;
        }
        co_await changed.wait(keepalive);
    }
}

} // namespace

Task<LinkOutcome> bring_up_link(SourceEnd& source, LeasedChannel target,
                                const std::function<void(const HelperMessage&)>& other) {
    static const std::string program = python_program({{"wire", scripts::wire},
                                                       {"handshake", scripts::handshake},
                                                       {"pump", scripts::pump},
                                                       {"target_end", scripts::target_end}});
    const LinkKey sources_key = LinkKey::generate("source");
    const LinkKey targets_key = LinkKey::generate("target");
    const proto::Strings names = known_names_of(target.lease->pooled());
    LinkOutcome outcome{std::make_unique<TargetEnd>(RemoteShell(
        std::move(target), target_end_timeout, first_python_command(usual_pythons(), program.size())))};
    TargetEnd& end = *outcome.target;
    end.names = names;
    end.shell.send(program);
    send_keys(end, targets_key, sources_key);
    // Only now, so that the source does not listen for a peer that will never come.
    if (const bool has_greeted = co_await end.shell.await_greeting(); has_greeted) {
        send_keys(source, sources_key, targets_key);
        outcome.obstacle = co_await introduce(source, end, other);
    } else {
        outcome.obstacle = {"the target does not run Python 3.6 or later with `ssl`"};
    }
    if (!end.shell.channel().error().empty()) {
        proto::fail("lost the connection to the target ", end.names.back(), ": ",
                    end.shell.channel().error());
    }
    if (outcome.obstacle) {
        source.send(Kind::unlink);
        outcome.target.reset();
    }
    co_return outcome;
}

bool LinkFailures::has(const std::string& pair) const {
    const std::scoped_lock lock(mutex_);
    const auto found = until_.find(pair);
    return found != until_.end() && Clock::now() < found->second;
}

bool LinkFailures::add(const std::string& pair) {
    const std::scoped_lock lock(mutex_);
    std::erase_if(until_, [](const auto& entry) { return Clock::now() >= entry.second; });
    return until_.try_emplace(pair, Clock::now() + link_failure_memory).second;
}

} // namespace broker
