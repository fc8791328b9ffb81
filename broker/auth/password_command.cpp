#include "broker/auth/password_command.hpp"

#include "broker/async/child.hpp"
#include "broker/async/stream.hpp"

namespace broker {
namespace {

constexpr std::size_t max_output_bytes = 64 << 10;

proto::Strings environment_for(const proto::Endpoint& endpoint) {
    proto::Strings variables = proto::os::environment_variables();
    variables.insert(variables.end(), {"BROKER_USER=" + endpoint.user, "BROKER_HOST=" + endpoint.host,
                                       proto::cat("BROKER_PORT=", endpoint.port)});
    return variables;
}

} // namespace

Task<Secret> run_password_command(std::string command, proto::Endpoint endpoint) {
    const Executor here = co_await boost::asio::this_coro::executor;
    auto pipe = proto::os::make_pipe();
    const proto::os::Spawn setup{.arguments = {"/bin/sh", "-c", command},
                                 .environment = environment_for(endpoint),
                                 .standard = {-1, pipe.second.get(), -1}};
    Child child(here, setup);
    pipe.second.close();
    Stream output(here, std::move(pipe.first), max_output_bytes);
    const AtExit wipe([&] { output.consume_secret(output.input().size()); });

    // Not until the output ends: a password manager may leave an agent behind that holds the pipe.
    const std::optional<int> status = co_await child.wait(Clock::now() + 1min);
    output.read_now();
    const auto line = output.input().substr(0, output.input().find_first_of("\r\n"));
    if (!status) {
        proto::fail("password_command did not finish within a minute");
    } else if (*status != 0) {
        proto::fail("password_command ended with status ", *status);
    } else if (line.empty()) {
        proto::fail("password_command printed no password");
    }
    co_return Secret(line);
}

} // namespace broker
