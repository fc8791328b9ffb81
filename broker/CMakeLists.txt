# The scripts that run on the hosts of a copy, as string constants.
set(scripts "")
file(GLOB paths CONFIGURE_DEPENDS delegation/*/scripts/*.sh delegation/transport/*_helper/*.py)
foreach(path IN LISTS paths)
    cmake_path(GET path STEM name)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${path}")
    file(READ "${path}" text)
    string(APPEND scripts "constexpr const char* ${name} = R\"script(${text})script\";\n")
endforeach()
file(CONFIGURE OUTPUT generated/delegation_scripts.hpp CONTENT "#pragma once\nnamespace broker::scripts {\n@scripts@}\n" @ONLY)

# Parsers, policy and the connection protocol. Nothing here includes Asio.
add_library(broker_core STATIC
    auth/agent_reply.cpp auth/key_file.cpp
    crypto/crypto.cpp crypto/hybrid_key.cpp crypto/link_key.cpp crypto/pem_key.cpp crypto/secret.cpp
    daemon/listener.cpp daemon/own_program.cpp
    delegation/rsync/rsync_command.cpp delegation/rsync/shell_words.cpp delegation/rsync/ssh_call.cpp
    delegation/rules/shim_set.cpp
    delegation/transport/helper_messages.cpp delegation/transport/python_program.cpp delegation/transport/shim_request.cpp
    forward/socks.cpp
    hostkeys/certificate.cpp hostkeys/hashed_name.cpp hostkeys/host_key.cpp hostkeys/key_update.cpp
    hostkeys/known_hosts.cpp hostkeys/known_hosts_cache.cpp hostkeys/known_hosts_file.cpp hostkeys/public_key.cpp
    hostkeys/revocation.cpp
    libssh2/hybrid_exchange.cpp libssh2/private_key.cpp libssh2/server_opening.cpp libssh2/signature.cpp
    libssh2/transport.cpp
    log/audit.cpp log/audit_file.cpp log/event_log.cpp log/log.cpp
    pool/activity.cpp pool/connection_state.cpp pool/descriptors.cpp pool/fit.cpp pool/placement.cpp pool/scheduler.cpp
    pool/session_limits.cpp pool/spares.cpp
    settings/settings.cpp
    ssh/channel.cpp ssh/multiplexer.cpp ssh/session_requests.cpp)
target_link_libraries(broker_core PUBLIC proto OpenSSL::Crypto Threads::Threads PRIVATE json kem ssh2 spdlog toml)
unite_folders(broker_core)

add_library(broker_async STATIC
    async/blocking.cpp async/child.cpp async/executor_pool.cpp async/job.cpp async/network.cpp async/outcome.cpp
    async/stream.cpp async/task.cpp
    auth/agent.cpp auth/authenticate.cpp auth/kerberos_login.cpp auth/key_login.cpp auth/password_command.cpp
    auth/password_login.cpp auth/password_supply.cpp auth/userauth.cpp
    caller/caller.cpp caller/task_records.cpp
    connect/host_trust.cpp connect/login.cpp connect/login_slots.cpp connect/proxy_command.cpp
    daemon/daemon.cpp daemon/dispatcher.cpp daemon/held_routes.cpp daemon/restart_losses.cpp daemon/succession.cpp
    delegation/delegator.cpp delegation/grants/copy_grant.cpp delegation/grants/rule_targets.cpp
    delegation/rules/command_grant.cpp delegation/rules/shim_shell.cpp
    delegation/transport/helped_copy.cpp delegation/transport/link.cpp delegation/transport/source_helper.cpp
    delegation/transport/remote_copy.cpp delegation/transport/remote_shell.cpp delegation/transport/sudo_dialogue.cpp
    delegation/transport/target_helper.cpp delegation/transport/target_start.cpp delegation/transport/transfer.cpp
    forward/forwarder.cpp
    hostkeys/preload.cpp
    pool/caller_facts.cpp pool/lease.cpp pool/leased_channel.cpp pool/pool.cpp pool/pooled_connection.cpp pool/route.cpp
    pool/current_login.cpp pool/forgetting.cpp pool/route_login.cpp pool/route_restart.cpp pool/route_status.cpp
    session/control.cpp session/persistence.cpp session/relay.cpp session/run.cpp session/watch.cpp
    ssh/connection.cpp ssh/splice.cpp)
target_link_libraries(broker_async PUBLIC broker_core boost)
target_include_directories(broker_core SYSTEM PUBLIC "${CMAKE_CURRENT_BINARY_DIR}/generated")
target_compile_definitions(broker_async PUBLIC BOOST_ASIO_SEPARATE_COMPILATION BOOST_ASIO_NO_DEPRECATED BOOST_ASIO_NO_TS_EXECUTORS)
target_precompile_headers(broker_async PRIVATE <utility> <boost/asio/awaitable.hpp> <algorithm> <functional> <list> <map> <mutex>)
unite_folders(broker_async)

add_executable(brokerd main.cpp)
target_link_libraries(brokerd PRIVATE broker_async)
target_compile_definitions(brokerd PRIVATE "BROKER_LIBSSH2_BUILD=\"${LIBSSH2_DEBIAN_VERSION} from Debian, with ${LIBSSH2_PATCH_COUNT} patches\"")
