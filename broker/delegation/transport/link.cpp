#include "broker/delegation/transport/link.hpp"

#include "broker/crypto/link_key.hpp"
#include "broker/delegation/transport/python_program.hpp"
#include "broker/delegation/transport/source_helper.hpp"
#include "delegation_scripts.hpp"

namespace broker {
namespace {

using Kind = HelperMessage::Kind;

constexpr Duration target_end_timeout = 15s;
/// From when both ends know where to dial.
constexpr Duration dial_timeout = 2s;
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
        if (end.ended() && obstacle.empty()) {
            obstacle = proto::cat("the helper on the ", name, " has ended");
        }
    }
};

/// Empty once both ends are linked.
Task<std::string> introduce(SourceEnd& source_end, TargetEnd& target_end,
                            const std::function<void(const HelperMessage&)>& other) {
    Condition changed;
    source_end.stream.on_change(changed.waker());
    target_end.shell.channel().on_change(changed.waker());
    Side source{source_end, "source"};
    Side target{target_end, "target"};
    const Duration round_trip = target_end.shell.session().lease->connection().channels().round_trip();
    for (Time deadline = Clock::now() + target_end_timeout; Clock::now() < deadline;) {
        source.listen(target_end, other);
        target.listen(source_end, [](const HelperMessage&) {});
        target_end.shell.flush();
        if (!source.obstacle.empty() || !target.obstacle.empty()) {
            co_return source.obstacle.empty() ? target.obstacle : source.obstacle;
        }
        if (source.is_linked && target.is_linked) {
            co_return "";
        }
        if (source.dials_failed && target.dials_failed) {
            co_return "neither host can reach the other";
        }
        if (source.has_offered && target.has_offered) {
            deadline = std::min(deadline, Clock::now() + dial_timeout + round_trip);
        }
        co_await changed.wait(deadline);
    }
    co_return "neither host answers the other, as behind a firewall";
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
        outcome.obstacle = "the target does not run Python 3.6 or later with `ssl`";
    }
    if (!end.shell.channel().error().empty()) {
        proto::fail("lost the connection to the target ", end.names.back(), ": ",
                    end.shell.channel().error());
    }
    if (!outcome.obstacle.empty()) {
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
