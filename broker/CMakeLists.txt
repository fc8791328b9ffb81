# The shell scripts that run on a delegation source, as string constants.
set(scripts "")
foreach(name deliver deliver_shim relay rsync shim_host ssh sshpass)
    set(path "${CMAKE_CURRENT_SOURCE_DIR}/delegation/scripts/${name}.sh")
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${path}")
    file(READ "${path}" text)
    string(APPEND scripts "constexpr const char* ${name} = R\"script(${text})script\";\n")
endforeach()
file(CONFIGURE OUTPUT generated/delegation_scripts.hpp CONTENT "#pragma once\nnamespace broker::scripts {\n@scripts@}\n" @ONLY)

# Parsers, policy and the connection protocol. Nothing here includes Asio.
add_library(broker_core STATIC
    delegation/rsync_command.cpp delegation/shell_words.cpp delegation/shim_request.cpp delegation/ssh_call.cpp
    forward/socks.cpp
    libssh2/private_key.cpp libssh2/transport.cpp
    log/journal.cpp log/log.cpp
    login/agent_reply.cpp login/key_file.cpp
    pool/activity.cpp pool/policy.cpp pool/spares.cpp
    settings/settings.cpp
    ssh/channel.cpp ssh/multiplexer.cpp
    system/child.cpp system/crypto.cpp system/descriptors.cpp system/file.cpp system/secret.cpp
    trust/hashed_name.cpp trust/host_key.cpp trust/known_hosts.cpp trust/known_hosts_cache.cpp trust/public_key.cpp)
target_link_libraries(broker_core PUBLIC proto Threads::Threads PRIVATE ssh2 spdlog::spdlog tomlplusplus::tomlplusplus)
unite_folders(broker_core)

add_library(broker_async STATIC
    async/job.cpp async/lanes.cpp async/network.cpp async/stream.cpp async/task.cpp
    caller/caller.cpp
    daemon/daemon.cpp daemon/front_desk.cpp daemon/listener.cpp
    delegation/delegator.cpp delegation/delivery.cpp delegation/destination.cpp
    delegation/remote_shell.cpp delegation/shim_host.cpp delegation/transfer.cpp
    forward/forwarder.cpp
    login/agent.cpp login/authenticate.cpp login/key_login.cpp login/login.cpp
    login/login_slots.cpp
    login/password_command.cpp login/password_login.cpp login/proxy_command.cpp login/userauth.cpp
    pool/held.cpp pool/opening.cpp pool/pool.cpp pool/route.cpp pool/route_upkeep.cpp
    session/control.cpp session/relay.cpp session/run.cpp
    ssh/connection.cpp ssh/splice.cpp
    trust/preload.cpp)
target_link_libraries(broker_async PUBLIC broker_core Boost::headers)
target_include_directories(broker_async SYSTEM PRIVATE "${CMAKE_CURRENT_BINARY_DIR}/generated")
target_compile_definitions(broker_async PUBLIC BOOST_ASIO_SEPARATE_COMPILATION BOOST_ASIO_NO_DEPRECATED BOOST_ASIO_NO_TS_EXECUTORS)
target_precompile_headers(broker_async PRIVATE <utility> <boost/asio/awaitable.hpp> <algorithm> <functional> <list> <map> <mutex>)
unite_folders(broker_async)

add_executable(brokerd main.cpp)
target_link_libraries(brokerd PRIVATE broker_async)
target_compile_definitions(brokerd PRIVATE "BROKER_LIBSSH2_BUILD=\"${LIBSSH2_DEBIAN_VERSION} from Debian, with ${LIBSSH2_PATCH_COUNT} patches\"")
