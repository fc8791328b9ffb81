find_library(MD_LIBRARY libmd.a REQUIRED)

add_library(client_core STATIC
    config/algorithms.cpp config/canonical.cpp config/destination.cpp config/dump.cpp config/forward_spec.cpp
    config/keywords.cpp config/options.cpp config/reader.cpp config/tokens.cpp
    control_path/claim.cpp control_path/helper.cpp control_path/mux.cpp control_path/session.cpp
    link/conversation.cpp link/daemons.cpp link/link.cpp link/prompt.cpp link/reporter.cpp link/start.cpp
    manage/daemon.cpp manage/doctor.cpp manage/environment.cpp manage/flags.cpp manage/login.cpp
    rsync/arguments.cpp rsync/rsync.cpp
    scp/scp.cpp
    sftp/batch.cpp sftp/command.cpp sftp/sftp.cpp sftp/transfers.cpp
    ssh/command_line.cpp ssh/hand_over.cpp ssh/relay.cpp ssh/request.cpp ssh/sink.cpp ssh/ssh.cpp ssh/terminal.cpp
    status/json.cpp status/status.cpp status/text.cpp
    system/io.cpp system/process.cpp system/user.cpp
    transfer/console.cpp transfer/copier.cpp transfer/copy_file.cpp transfer/engine.cpp transfer/glob.cpp
    transfer/local_store.cpp transfer/meter.cpp transfer/remote_store.cpp transfer/requests.cpp transfer/stream.cpp
    transfer/subsystem.cpp transfer/write_order.cpp)
target_link_libraries(client_core PUBLIC proto PRIVATE CLI11::CLI11 nlohmann_json::nlohmann_json "${MD_LIBRARY}")
target_precompile_headers(client_core PRIVATE <algorithm> <array> <chrono> <functional> <map> <memory> <optional> <string> <vector>)
unite_folders(client_core)

add_executable(broker main.cpp)
target_link_libraries(broker PRIVATE client_core)
# It starts thousands of times in one play, and loading libstdc++ would double what that costs.
if(NOT BROKER_SANITIZE)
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
