#include "broker/forward/forwarder.hpp"

#include "broker/async/network.hpp"
#include "broker/auth/agent.hpp"
#include "broker/forward/socks.hpp"
#include "broker/libssh2/quirks.hpp"
#include "broker/ssh/splice.hpp"
#include "proto/base/locations.hpp"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

namespace broker {
namespace {

using proto::cat;
using Kind = proto::Forward::Kind;
using Level = proto::Notice::Level;

constexpr std::string_view agent_channel = "auth-agent@openssh.com";

/// The name and arguments of the global request for a remote listener (RFC 4254 section 7.1).
std::pair<std::string, std::string> listen_request(const proto::Socket& place) {
    if (place.path.empty()) {
        return {"tcpip-forward", proto::Writer().string(place.host).u32(place.port).bytes()};
    }
    return {"streamlocal-forward@openssh.com", proto::Writer().string(place.path).bytes()};
}

void cancel_listener(Multiplexer& channels, const proto::Socket& place) {
    const auto [name, arguments] = listen_request(place);
    channels.request("cancel-" + name, arguments, [](auto) {});
}

Task<proto::Socket> read_socks_opening(Stream& client, SocksOpening& opening) {
    Condition changed;
    client.on_change(changed.waker());
    for (const Time deadline = Clock::now() + 1min; true;) {
        const auto step = opening.feed(client.input());
        client.consume(step.consumed);
        client.write(step.reply);
        if (step.destination) {
            co_return *step.destination;
        }
        if (step.consumed == 0) {
            if (client.ended() || Clock::now() >= deadline) {
                proto::fail("SOCKS: the request never came");
            }
            co_await changed.wait(deadline);
        }
    }
}

/// The same from the server. Nothing if that is not SOCKS.
Task<std::optional<proto::Socket>> read_socks_opening(Channel& client, SocksOpening& opening) {
    Condition changed;
    client.on_change(changed.waker());
    for (const Time deadline = Clock::now() + 1min; true;) {
        const auto step = opening.feed(client.output().view());
        client.drop_output(step.consumed);
        client.write(step.reply);
        if (step.destination ||
            (step.consumed == 0 && (client.eof() || client.gone() || Clock::now() >= deadline))) {
            co_return step.destination;
        }
        if (step.consumed == 0) {
            co_await changed.wait(deadline);
        }
    }
}

bool is_permitted(const proto::Socket& place, const std::vector<proto::Socket>& permitted) {
    return std::ranges::any_of(permitted, [&](const proto::Socket& pattern) {
        return (pattern.host == "*" || pattern.host == place.host) &&
               (pattern.port == 0 || pattern.port == place.port);
    });
}

std::string_view flag_of(Kind kind) {
    return kind == Kind::local ? "L" : kind == Kind::dynamic ? "D" : "R";
}

std::string describe(const proto::Forward& forward) {
    const auto text_of = [](const proto::Socket& place) {
        return place.path.empty() ? proto::Address{"", place.host, place.port}.text() : place.path;
    };
    const bool has_destination = forward.kind == Kind::local || forward.kind == Kind::remote;
    return cat('-', flag_of(forward.kind), ' ', text_of(forward.listen),
               has_destination ? " to " + text_of(forward.connect) : "");
}

/// Attached to a connection, while some caller forwards an agent on it.
struct AgentForward {
    std::weak_ptr<Forwarder> forwarder;
};

/// A remote listener that was asked for. If the asker has gone when the server agrees, it is cancelled.
struct PendingListener {
    std::optional<proto::Socket> place;
    bool answered = false;
    Condition changed;
};

} // namespace

struct Forwarder::Shared {
    Shared(const Executor& executor, std::shared_ptr<Lease> place, std::shared_ptr<Prompter> caller)
        : lease(std::move(place)), prompter(std::move(caller)), connections(std::in_place, executor) {}

    std::shared_ptr<Lease> lease;
    std::shared_ptr<Prompter> prompter;
    std::optional<JobSet> connections;
    SpliceMeter meter = std::bind_front(&Activity::carried, &lease->activity());
    std::optional<audit::Entry> entry;
    proto::Strings listed;

    void record(std::string forward) {
        listed.push_back(std::move(forward));
        if (!entry) {
            entry.emplace("forward", lease->activity().subject).succeed();
        }
        entry->set("forward", proto::join(listed, ", "));
    }

    static Task<> accept_sockets(std::shared_ptr<Shared> self, proto::Fd listener, proto::Forward forward) {
        while (true) {
            proto::Fd socket = co_await accept_from(listener.get());
            const int on = 1;
            ::setsockopt(socket.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
            if (self->connections) {
                self->connections->add(carry_socket(self, std::move(socket), forward));
            }
        }
    }

    static Task<> carry_socket(std::shared_ptr<Shared> self, proto::Fd socket, proto::Forward forward) {
        const proto::Socket origin = peer_of(socket.get());
        Stream client(co_await boost::asio::this_coro::executor, std::move(socket));
        SocksOpening socks;
        if (forward.kind == Kind::dynamic) {
            forward.connect = co_await read_socks_opening(client, socks);
        }
        check_sendable("the host name", forward.connect.host);
        const ChannelHandle channel =
            self->lease->connection().channels().open_tunnel(forward.connect, origin);
        co_await await_open(*channel);
        const bool connected = channel->state() != Channel::State::refused;
        client.write(forward.kind == Kind::dynamic ? socks.verdict(connected) : "");
        if (!connected) {
            self->prompter->tell(
                Level::info, cat("channel open failed for ", forward.connect.text(), ": ", channel->error()));
        }
        co_await splice(*channel, client, self->meter);
    }

    static Task<> carry_channel(std::shared_ptr<Shared> self, ChannelHandle channel,
                                proto::Socket destination, std::string type) {
        proto::Fd socket;
        try {
            const DialOptions options;
            socket = co_await connect_to(destination, options);
        } catch (const proto::Failure& failure) {
            self->prompter->tell(Level::error, failure.what());
            co_return;
        }
        channel->accept();
        Stream local(co_await boost::asio::this_coro::executor, std::move(socket));
        if (type == agent_channel) {
            co_await bind_agent(local, self->lease->connection().negotiated(), AgentUse::forwarding);
        }
        co_await splice(*channel, local, self->meter);
    }

    static Task<> serve_socks(std::shared_ptr<Shared> self, ChannelHandle channel,
                              std::vector<proto::Socket> permitted) {
        channel->accept();
        SocksOpening socks;
        const auto destination = co_await read_socks_opening(*channel, socks);
        if (!destination) {
            co_return;
        }
        proto::Fd socket;
        try {
            if (!is_permitted(*destination, permitted)) {
                proto::fail("the server asked for ", destination->text(),
                            ", which PermitRemoteOpen does not allow");
            }
            const DialOptions options;
            socket = co_await connect_to(*destination, options);
        } catch (const proto::Failure& failure) {
            self->prompter->tell(Level::info, failure.what());
        }
        channel->write(socks.verdict(static_cast<bool>(socket)));
        if (socket) {
            Stream local(co_await boost::asio::this_coro::executor, std::move(socket));
            co_await splice(*channel, local, self->meter);
        }
    }

    static Task<> finish_alone(std::unique_ptr<Forwarder> forwarder) { co_await forwarder->finish(); }
};

Forwarder::Forwarder(const Executor& executor, const Lease& beside, std::shared_ptr<Prompter> prompter)
    : executor_(executor),
      shared_(std::make_shared<Shared>(executor, beside.for_tunnel(), std::move(prompter))) {}

Forwarder::~Forwarder() {
    stop_listening();
    shared_->connections.reset();
    if (const Activity& activity = shared_->lease->activity(); shared_->entry) {
        shared_->entry->set_bytes(activity.bytes_sent, activity.bytes_received);
        shared_->entry.reset();
    }
}

Task<std::uint16_t> Forwarder::add(proto::Forward forward, proto::Forwards options) {
    if (!shared_->lease->may_forward()) {
        proto::fail("forwarding is disabled, as the host key has changed");
    }
    if (forward.kind > Kind::remote_dynamic) {
        proto::fail("this daemon does not know that kind of forward");
    }
    for (const auto& text :
         {forward.listen.host, forward.listen.path, forward.connect.host, forward.connect.path}) {
        check_sendable("a forward's address", text);
    }
    if (forward.kind == Kind::remote || forward.kind == Kind::remote_dynamic) {
        forward.listen.port = co_await listen_remotely(forward, options.permitted);
    } else {
        co_await listen_locally(forward, options);
    }
    Activity& activity = shared_->lease->activity();
    activity.kind = "forward";
    activity.command += cat(activity.command.empty() ? "" : ",", flag_of(forward.kind),
                            forward.listen.path.empty() ? cat(forward.listen.port) : "-socket");
    shared_->record(describe(forward));
    co_return forward.listen.port;
}

Task<> Forwarder::listen_locally(proto::Forward forward, proto::Forwards options) {
    std::vector<proto::Fd> sockets;
    if (const std::string& path = forward.listen.path; path.empty()) {
        sockets = co_await listen_tcp(forward.listen);
    } else {
        if (options.replace_sockets) {
            ::unlink(path.c_str());
        }
        if (!sockets.emplace_back(proto::os::listen_unix(path, 0777 & ~options.socket_umask))) {
            proto::fail_errno("cannot listen at ", path);
        }
        socket_files_.push_back(path);
    }
    for (auto& socket : sockets) {
        listeners_.emplace_back(executor_, Shared::accept_sockets(shared_, std::move(socket), forward));
    }
}

Task<std::uint16_t> Forwarder::listen_remotely(proto::Forward forward, std::vector<proto::Socket> permitted) {
    const Carrier carry = [shared = shared_, forward, permitted](ChannelHandle channel) {
        return forward.kind == Kind::remote
                   ? Shared::carry_channel(shared, std::move(channel), forward.connect, "")
                   : Shared::serve_socks(shared, std::move(channel), permitted);
    };
    const bool reports_port =
        !quirks_of(shared_->lease->connection().negotiated().server_version).hides_chosen_port;
    Multiplexer& channels = shared_->lease->connection().channels();
    const auto pending = std::make_shared<PendingListener>();
    const auto request = listen_request(forward.listen);
    channels.request(request.first, request.second,
                     [this, &channels, forward, carry, reports_port,
                      weak = std::weak_ptr(pending)](std::optional<std::string_view> reply) {
                         proto::Socket place = forward.listen;
                         if (reply && place.path.empty() && place.port == 0) {
                             place.port = static_cast<std::uint16_t>(proto::Reader(*reply).u32());
                         }
                         const auto asker = weak.lock();
                         if (asker && reply) {
                             // At once: the first connection may be in the very next message.
                             accept_channels(place.path.empty() ? "forwarded-tcpip"
                                                                : "forwarded-streamlocal@openssh.com",
                                             reports_port ? place : forward.listen, carry);
                             asker->place = place;
                         } else if (reply) {
                             cancel_listener(channels, place);
                         }
                         if (asker) {
                             asker->answered = true;
                             asker->changed.notify();
                         }
                     });
    if (!pending->answered) {
        co_await pending->changed.wait(Clock::now() + 1min);
    }
    if (!pending->place) {
        proto::fail("remote port forwarding failed for listen ", forward.listen.path.empty()
                                                                     ? cat("port ", forward.listen.port)
                                                                     : "path " + forward.listen.path);
    }
    co_return pending->place->port;
}

std::shared_ptr<void> Forwarder::share_agent(const Executor& executor, const Lease& beside,
                                             const std::string& socket) {
    std::weak_ptr<Forwarder>& shared = beside.pooled().attached<AgentForward>().forwarder;
    if (auto existing = shared.lock()) {
        return existing;
    }
    const auto forwarder = std::make_shared<Forwarder>(executor, beside, std::make_shared<NoPrompter>());
    forwarder->shared_->lease->waive_keepalive(); // each caller applies its own
    forwarder->accept_channels(std::string(agent_channel), {},
                               [shared = forwarder->shared_, socket](ChannelHandle channel) {
                                   return Shared::carry_channel(shared, std::move(channel), {.path = socket},
                                                                std::string(agent_channel));
                               });
    forwarder->shared_->record("agent");
    shared = forwarder;
    return forwarder;
}

void Forwarder::accept_channels(const std::string& type, const proto::Socket& place, const Carrier& carry) {
    const auto accept = [shared = shared_, carry](ChannelHandle channel) {
        if (shared->connections) {
            shared->connections->add(carry(std::move(channel)));
        }
    };
    acceptors_.push_back(std::make_shared<Multiplexer::Acceptor>(Multiplexer::Acceptor{type, place, accept}));
    shared_->lease->connection().channels().listen(acceptors_.back());
}

void Forwarder::stop_listening() {
    listeners_.clear();
    for (const auto& acceptor : std::exchange(acceptors_, {})) {
        if (acceptor->type != agent_channel) {
            cancel_listener(shared_->lease->connection().channels(), acceptor->place);
        }
    }
    for (const auto& path : std::exchange(socket_files_, {})) {
        ::unlink(path.c_str());
    }
}

Task<> Forwarder::finish() {
    stop_listening();
    shared_->lease->activity().wait_for(proto::Wait::forwarded_connections);
    const Lease& lease = *shared_->lease;
    for (bool finished = false; !finished;) {
        const std::optional<Time> next = lease.keep_alive();
        if (!next) {
            break;
        }
        finished = co_await shared_->connections->finished(*next);
    }
}

void Forwarder::wind_down(std::unique_ptr<Forwarder> forwarder) {
    const Executor executor = forwarder->executor_;
    forwarder->stop_listening();
    Job(executor, Shared::finish_alone(std::move(forwarder))).detach();
}

} // namespace broker
