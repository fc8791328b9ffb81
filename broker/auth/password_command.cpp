#include "broker/auth/password_command.hpp"

#include "broker/async/child.hpp"
#include "broker/async/stream.hpp"

namespace broker {
namespace {

constexpr std::size_t max_output_bytes = 64 << 10;

proto::Strings environment_for(const proto::Endpoint& endpoint) {
    proto::Strings variables{"BROKER_USER=" + endpoint.user, "BROKER_HOST=" + endpoint.host,
                             proto::cat("BROKER_PORT=", endpoint.port)};
    for (char** entry = environ; *entry != nullptr; ++entry) {
        variables.insert(variables.end() - 3, *entry);
    }
    return variables;
}

} // namespace

Task<Secret> run_password_command(std::string command, proto::Endpoint endpoint) {
    auto pipe = make_pipe();
    const Child::Setup setup{
        .command = std::move(command), .environment = environment_for(endpoint), .output = pipe.second.get()};
    Child child(setup);
    pipe.second.close();
    Stream output(co_await boost::asio::this_coro::executor, std::move(pipe.first), max_output_bytes);
    const AtExit wipe([&] { output.consume_secret(output.input().size()); });

    // Not until the output ends: a password manager may leave an agent behind that holds the pipe.
    const Time deadline = Clock::now() + 1min;
    for (bool ended = false; !ended;) {
        if (Clock::now() >= deadline) {
            proto::fail("password_command did not finish within a minute");
        }
        ended = child.poll().has_value();
        co_await sleep_for(5ms);
    }
    const auto line = output.input().substr(0, output.input().find_first_of("\r\n"));
    if (const int status = child.poll().value_or(0); status != 0 || line.empty()) {
        proto::fail("password_command ",
                    status != 0 ? proto::cat("ended with status ", status) : "printed no password");
    }
    co_return Secret(line);
}

} // namespace broker
