add_library(client_core STATIC
    ansible_support/ansible_run.cpp ansible_support/calls.cpp ansible_support/grant.cpp ansible_support/inventory.cpp
    ansible_support/inventory_host.cpp ansible_support/inventory_login.cpp ansible_support/plugin_check.cpp
    ansible_support/queue_lines.cpp ansible_support/rsync_opts.cpp ansible_support/setup.cpp ansible_support/task_notes.cpp
    audit/records.cpp audit/table.cpp
    commands/audit.cpp commands/inventory_flags.cpp commands/run.cpp
    commands/daemon.cpp commands/doctor.cpp commands/environment.cpp commands/fallback.cpp commands/flags.cpp
    commands/login.cpp commands/logout.cpp commands/logs.cpp commands/rsync.cpp commands/scp.cpp
    commands/sftp.cpp commands/ssh.cpp commands/status.cpp
    config/algorithms.cpp config/canonical.cpp config/command_line.cpp config/destination.cpp
    config/dump.cpp config/forward_spec.cpp config/forwards.cpp config/keywords.cpp config/local_network.cpp
    config/mosh.cpp config/options.cpp config/reader.cpp config/rsync_syntax.cpp config/security.cpp
    config/tokens.cpp config/tool_settings.cpp config/values.cpp
    fleet/calls.cpp fleet/member.cpp fleet/report.cpp
    link/answerer.cpp link/conversation.cpp link/daemon_link.cpp link/daemons.cpp link/kerberos.cpp
    link/local_operations.cpp link/login_run.cpp link/prompt.cpp link/reporter.cpp link/start.cpp
    mux/claim.cpp mux/helper.cpp mux/master.cpp mux/protocol.cpp mux/session.cpp
    session/relay.cpp session/request.cpp session/sink.cpp session/terminal.cpp
    status/json.cpp status/text.cpp
    system/io.cpp system/moment.cpp system/process.cpp system/user.cpp
    transfer/console.cpp transfer/copier.cpp transfer/copy_file.cpp transfer/engine.cpp transfer/file_stream.cpp
    transfer/glob.cpp transfer/local_store.cpp transfer/meter.cpp transfer/remote_store.cpp transfer/requests.cpp
    transfer/sftp_batch.cpp transfer/sftp_command.cpp transfer/sftp_transfers.cpp transfer/stripes.cpp transfer/subsystem.cpp
    transfer/write_order.cpp)
target_link_libraries(client_core PUBLIC proto PRIVATE cli11 json boost gssapi ${CMAKE_DL_LIBS})
target_precompile_headers(client_core PRIVATE <algorithm> <array> <chrono> <functional> <map> <memory> <optional> <string> <vector>)
unite_folders(client_core)

add_executable(broker main.cpp)
target_link_libraries(broker PRIVATE client_core)
# It starts thousands of times in one play, and loading libstdc++ would double what that costs.
if(NOT BROKER_SANITIZE AND NOT APPLE)
    target_link_options(broker PRIVATE -static-libstdc++ -static-libgcc)
endif()

# The plain names are what `broker with` puts first on PATH.
file(MAKE_DIRECTORY "${PROJECT_BINARY_DIR}/bin" "${PROJECT_BINARY_DIR}/libexec/ssh-broker")
foreach(name ssh sftp scp rsync askpass)
    file(CREATE_LINK broker "${PROJECT_BINARY_DIR}/bin/broker-${name}" SYMBOLIC)
endforeach()
foreach(name ssh sftp scp)
    file(CREATE_LINK ../../bin/broker "${PROJECT_BINARY_DIR}/libexec/ssh-broker/${name}" SYMBOLIC)
endforeach()

# The Ansible plugin finds the programs, and they it, by relative paths.
file(GLOB_RECURSE plugin CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" ansible/*.py ansible/*.cfg)
file(REMOVE_RECURSE "${PROJECT_BINARY_DIR}/share/ssh-broker/ansible")
foreach(file IN LISTS plugin)
    configure_file(${file} "${PROJECT_BINARY_DIR}/share/ssh-broker/${file}" COPYONLY)
endforeach()
