#include "client/transfer/engine.hpp"

#include "client/mux/master.hpp"
#include "client/session/request.hpp"
#include "client/system/process.hpp"

#include <ranges>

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
    const auto [place, is_new] = servers_.try_emplace(key_of(request.target), request, given_, reporter_);
    RemoteStore& store = place->second.store;
    if (!is_new) {
        return store;
    }
    if (store.is_openssh()) {
        greetings_.push_back(store.greet());
    } else {
        await(store.greet());
    }
    return store;
}

void Engine::run_until(const std::function<bool()>& done) {
    while (!done()) {
        bool busy = false;
        for (Server& server : std::views::values(servers_)) {
            server.subsystem.deliver([&](std::string_view bytes) {
                busy = true;
                server.store.requests().receive(bytes);
            });
        }
        greetings_.remove_if([](Future<bool>& greeting) { return greeting.ready() && greeting.take(); });
        if (!busy) {
            wait();
        }
    }
}

void Engine::wait() {
    std::vector<pollfd> wanted;
    for (Server& server : std::views::values(servers_)) {
        wanted.push_back(server.subsystem.flush());
    }
    proto::os::poll(wanted, console_.meter().refresh());
    auto result = wanted.begin();
    for (Server& server : std::views::values(servers_)) {
        server.subsystem.on_ready(result++->revents);
    }
}

void Engine::abandon(const std::exception_ptr& failure) {
    for (Server& server : std::views::values(servers_)) {
        server.store.requests().abandon(failure);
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
