#include "broker/delegation/transport/source_helper.hpp"

#include "broker/delegation/transport/helper_messages.hpp"
#include "broker/delegation/transport/python_program.hpp"
#include "broker/ssh/splice.hpp"
#include "delegation_scripts.hpp"

namespace broker {
namespace {

/// A play's next copy comes sooner than this.
constexpr Duration helper_linger = 3s;
constexpr Duration helper_start_timeout = 30s;
/// A source that keeps to its credit never comes near it.
constexpr std::size_t max_copy_backlog_bytes = 2 * HelperMessage::window_bytes;

/// With one session for the helper, rsync's own would be waited for in vain.
Task<bool> has_second_session(Route& source, PooledConnection& pooled) {
    if (pooled.rebuildable() && source.names.settings().max_connections > 1) {
        co_return true;
    }
    co_await measure_session_limit(pooled);
    co_return pooled.state().session_limit(Clock::now()) > 1;
}

} // namespace

proto::Strings known_names_of(const PooledConnection& pooled) {
    return {pooled.login.address, pooled.origin.host.endpoint.host};
}

proto::Strings usual_pythons() {
    return {"python3", "/usr/libexec/platform-python", "/opt/homebrew/bin/python3"};
}

Task<SourceHelper::Port> SourceHelper::add_copy(WeakRegistry<SourceHelper>& helpers,
                                                std::shared_ptr<Route> source, AcquireRequest acquisition,
                                                std::string python) {
    const std::string key = source->shared ? acquisition.target.route_key() : random_bytes(8);
    std::shared_ptr<SourceHelper> helper = helpers.find(key);
    if (!helper || !helper->takes_copies()) {
        helpers.withdraw(key);
        helper = helpers.obtain(key, [] { return std::make_shared<SourceHelper>(); });
        Job(source->executor(), live(helper, source, acquisition, python)).detach();
    }
    while (helper->phase_ == Phase::starting) {
        co_await helper->changed_.wait();
    }
    if (helper->phase_ == Phase::ended) {
        proto::fail(helper->failure_);
    }
    auto [ours, theirs] = proto::os::socket_pair();
    helper->copies_.try_emplace(++helper->last_copy_, source->executor(), std::move(ours))
        .first->second.on_change(helper->changed_.waker());
    helper->shell_->send(CopyPiece{helper->last_copy_}.header());
    helper->changed_.notify();
    Port port{std::move(theirs), known_names_of(helper->shell_->session().lease->pooled())};
    co_return port;
}

bool SourceHelper::takes_copies() {
    if (phase_ != Phase::serving) {
        return phase_ == Phase::starting;
    }
    const PooledConnection& pooled = shell_->session().lease->pooled();
    return pooled.state().in_service() && !pooled.connection().silent() && !shell_->channel().gone();
}

Task<> SourceHelper::live(std::shared_ptr<SourceHelper> self, std::shared_ptr<Route> source,
                          AcquireRequest acquisition, std::string python) {
    const AtExit end([&] {
        self->phase_ = Phase::ended;
        self->copies_.clear();
        self->shell_.reset();
        self->changed_.notify();
    });
    try {
        co_await self->start(*source, acquisition, python);
        acquisition.prompter.reset();
        co_await self->serve();
    } catch (const proto::Failure& failure) {
        self->failure_ = failure.what();
    }
}

Task<> SourceHelper::start(Route& source, const AcquireRequest& acquisition, const std::string& python) {
    static const std::string program = python_program({{"wire", scripts::wire},
                                                       {"handshake", scripts::handshake},
                                                       {"pump", scripts::pump},
                                                       {"entrance", scripts::entrance},
                                                       {"source_end", scripts::source_end},
                                                       {"switchboard", scripts::switchboard}});
    LeasedChannel session = co_await open_session(source, acquisition);
    Lease& lease = *session.lease;
    lease.set_serving(true);
    lease.activity().kind = "delegation";
    lease.activity().command = "python3";
    if (!lease.may_forward()) {
        proto::fail("its host key has changed");
    }
    if (const bool has_room = co_await has_second_session(source, lease.pooled()); !has_room) {
        proto::fail("it allows only one session, and a copy takes two");
    }
    proto::Strings candidates = usual_pythons();
    if (python.starts_with('/') && proto::is_made_of(python, "_./+-")) {
        const bool is_surely_python3 = proto::contains(python.substr(python.rfind('/')), "python3");
        candidates.insert(is_surely_python3 ? candidates.begin() : candidates.end(), python);
    }
    shell_.emplace(std::move(session), helper_start_timeout, first_python_command(candidates, program.size()))
        .send(program);
    if (const bool has_greeted = co_await shell_->await_greeting(); !has_greeted) {
        const std::string& loss = shell_->channel().error();
        proto::fail(loss.empty() ? "it does not run Python 3.6 or later"
                                 : "its connection was lost: " + loss);
    }
    phase_ = Phase::serving;
    changed_.notify();
}

Task<> SourceHelper::serve() {
    Channel& channel = shell_->channel();
    channel.on_change(changed_.waker());
    Time last_needed = Clock::now();
    while (!channel.drained()) {
        const Time keepalive = shell_->session().lease->keep_alive(channel);
        last_needed = copies_.empty() ? last_needed : Clock::now();
        pass_up();
        pass_down();
        collect_errors(channel, nullptr);
        if (channel.eof() || channel.gone() || Clock::now() >= last_needed + helper_linger) {
            co_return;
        }
        co_await changed_.wait(std::min(keepalive, copies_.empty() ? last_needed + helper_linger : never));
    }
}

void SourceHelper::pass_up() {
    Channel& channel = shell_->channel();
    while (const auto piece = CopyPiece::peek(channel.output().view())) {
        if (const auto copy = copies_.find(piece->copy); copy != copies_.end()) {
            if (copy->second.backlog() > max_copy_backlog_bytes) {
                proto::fail("it sends more than it may");
            }
            piece->bytes.empty() ? copy->second.end_output() : copy->second.write(piece->bytes);
        }
        shell_->session().lease->activity().carried(0, piece->bytes.size());
        channel.drop_output(CopyPiece::header_bytes + piece->bytes.size());
    }
}

/// Credit bounds what each copy can add here.
void SourceHelper::pass_down() {
    for (auto copy = copies_.begin(); copy != copies_.end();) {
        auto& [number, stream] = *copy;
        while (!stream.input().empty()) {
            const CopyPiece piece{number, stream.input().substr(0, HelperMessage::max_payload_bytes)};
            shell_->send(piece.header());
            shell_->send(piece.bytes);
            shell_->session().lease->activity().carried(piece.bytes.size(), 0);
            stream.consume(piece.bytes.size());
        }
        if (stream.ended()) {
            shell_->send(CopyPiece{number}.header());
        }
        copy = stream.ended() ? copies_.erase(copy) : std::next(copy);
    }
    shell_->flush();
    if (shell_->backlog() > (copies_.size() + 16) * max_copy_backlog_bytes) {
        proto::fail("it gives credit, but does not read");
    }
}

} // namespace broker
