#include "client/transfer/engine.hpp"

#include "client/mux/master.hpp"
#include "client/session/request.hpp"
#include "client/system/process.hpp"

namespace client::transfer {
namespace {

constexpr int kept_heap_bytes = 32 << 20;

/// What sftp and scp turn off in their ssh, whatever ssh_config says.
constexpr auto fixed_options =
    std::to_array<std::pair<const char*, const char*>>({{"ClearAllForwardings", "yes"},
                                                        {"ForwardAgent", "no"},
                                                        {"ForwardX11", "no"},
                                                        {"PermitLocalCommand", "no"},
                                                        {"SessionType", "subsystem"}});

proto::Run request_for(const Destination& destination) {
    return {.target = destination.target(),
            .kind = proto::Run::Kind::subsystem,
            .command = "sftp",
            .variables = variables_for(destination),
            .control_path = destination.control_path()};
}

/// Equal for two spellings of one host.
std::string key_of(proto::Target target) {
    target.host.name.clear();
    return proto::encode(target);
}

} // namespace

Engine::Engine(Given given, Console& console) : given_(std::move(given)), console_(console) {
    for (const auto& [keyword, value] : fixed_options) {
        given_.options.replace(keyword, value);
    }
    given_.command = "sftp";
    // Otherwise each request's buffer goes back to the kernel, and is faulted in again for the next.
    proto::os::keep_freed_memory(kept_heap_bytes, kept_heap_bytes);
}

Engine::~Engine() {
    abandon(std::make_exception_ptr(proto::Failure(proto::Cause::other, "the transfer is over")));
}

RemoteStore& Engine::connect(const proto::Address& address) {
    const Destination destination(given_, address);
    reporter_ = Reporter(destination.options());
    reporter_.debug("ssh-broker " BROKER_RELEASE ", transferring with its own engine on ", address.text());
    proto::Run request = request_for(destination);
    given_.adapt_run(request);
    follow_master(given_, destination.options(), request);
    // A second session could wait for ever for the slot that the first one holds.
    const std::string key = key_of(request.target);
    if (by_host_.contains(key)) {
        return *by_host_[key];
    }
    std::list<Session> fresh;
    Session& session = fresh.emplace_back(request, given_, reporter_);
    const proto::Started started = session.subsystem.await_start();
    RemoteStore& store = session.store;
    store.use_stripes(session.stripes.emplace(store, started.round_trip,
                                              std::bind_front(&Engine::open_lane, this, request)));
    sessions_.splice(sessions_.end(), fresh);
    by_host_[key] = &store;
    if (started.server_version.starts_with("SSH-2.0-OpenSSH_")) {
        store.trust_as_openssh();
        greetings_.push_back(store.greet());
    } else {
        await(store.greet());
    }
    return store;
}

RemoteStore& Engine::open_lane(proto::Run request) {
    request.held_as = "upload";
    request.takes_only_free_slot = true;
    request.wants_current_login = false;
    Session& lane = sessions_.emplace_back(request, given_, Reporter());
    lane.is_lane = true;
    return lane.store;
}

bool Engine::deliver(Session& session) {
    bool has_news = false;
    try {
        session.subsystem.deliver([&](std::string_view bytes) {
            has_news = true;
            session.store.requests().receive(bytes);
        });
    } catch (const proto::Failure&) {
        if (!session.is_lane) {
            throw;
        }
        has_news = session.has_ended = true;
        session.store.requests().abandon(std::current_exception());
    }
    return has_news;
}

void Engine::run_until(const std::function<bool()>& done) {
    while (!done()) {
        bool busy = false;
        for (Session& session : sessions_) {
            busy = (!session.has_ended && deliver(session)) || busy;
        }
        greetings_.remove_if([](Future<bool>& greeting) { return greeting.ready() && greeting.take(); });
        if (!busy) {
            wait();
        }
    }
}

void Engine::wait() {
    std::vector<pollfd> wanted;
    for (Session& session : sessions_) {
        wanted.push_back(session.has_ended ? pollfd{-1, 0, 0} : session.subsystem.flush());
    }
    proto::os::poll(wanted, console_.meter().refresh());
    auto result = wanted.begin();
    for (Session& session : sessions_) {
        session.subsystem.on_ready(result++->revents);
    }
}

void Engine::abandon(const std::exception_ptr& failure) {
    for (Session& session : sessions_) {
        session.store.requests().abandon(failure);
    }
}

std::optional<int> Engine::report(const proto::Failure& failure) {
    if (failure.cause() == proto::Cause::needs_openssh) {
        return std::nullopt;
    }
    console_.meter().clear();
    reporter_.failure(failure.what());
    console_.complain("Connection closed");
    return proto::failure_status;
}

void exec_stock(const std::string& program, const proto::Strings& arguments) {
    proto::Strings command{stock_program(program), "-S", beside_us("broker-ssh")};
    command.insert(command.end(), arguments.begin(), arguments.end());
    exec(command);
}

} // namespace client::transfer
