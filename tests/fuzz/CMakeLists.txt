# A project of its own, which run.sh builds: it needs clang, and only the parsers.
cmake_minimum_required(VERSION 3.25)
project(ssh-broker-fuzz LANGUAGES C CXX)

find_package(OpenSSL 3 REQUIRED)
find_package(spdlog REQUIRED)
find_package(tomlplusplus REQUIRED)
find_package(ZLIB REQUIRED)

add_compile_options(-O1 -g1 -fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all
                    -Wno-deprecated-declarations) # libstdc++ 12 warns about its own stable_sort
cmake_path(SET root NORMALIZE "${PROJECT_SOURCE_DIR}/../..")
include("${root}packaging/cmake/Libssh2.cmake")

set(parsers
    proto/base/bytes proto/base/locations proto/base/os_common proto/base/os_io_linux proto/base/os_linux
    proto/run_id proto/status proto/base/pattern proto/target proto/base/text
    broker/delegation/rsync/rsync_command proto/rsync_options
    broker/delegation/rsync/shell_words broker/delegation/transport/helper_messages broker/delegation/transport/shim_request
    broker/delegation/rsync/ssh_call broker/forward/socks broker/libssh2/private_key broker/libssh2/transport broker/log/log
    broker/auth/agent_reply broker/auth/key_file broker/settings/settings broker/ssh/channel broker/ssh/multiplexer
    broker/crypto/crypto proto/base/file broker/crypto/secret
    broker/crypto/hybrid_key broker/crypto/pem_key broker/libssh2/hybrid_exchange broker/libssh2/signature
    broker/libssh2/server_opening
    broker/hostkeys/certificate broker/hostkeys/revocation broker/hostkeys/hashed_name broker/hostkeys/known_hosts broker/hostkeys/public_key
    client/config/algorithms client/config/forward_spec client/config/keywords client/config/options
    client/config/local_network client/config/values
    client/config/reader client/config/tokens client/mux/protocol client/status/text client/system/io
    client/system/process client/system/user client/transfer/remote_store client/transfer/requests
    client/transfer/stripes)
list(TRANSFORM parsers REPLACE "(.+)" "${root}\\1.cpp")

add_executable(fuzzer main.cpp fake_server.cpp targets.cpp transport_targets.cpp trust_targets.cpp ${parsers})
target_compile_features(fuzzer PRIVATE cxx_std_20)
target_include_directories(fuzzer PRIVATE "${root}")
target_compile_definitions(fuzzer PRIVATE _GLIBCXX_ASSERTIONS "BROKER_RELEASE=\"fuzz\"")
target_link_options(fuzzer PRIVATE -fsanitize=fuzzer,address,undefined)
target_link_libraries(fuzzer PRIVATE kem ssh2 spdlog::spdlog tomlplusplus::tomlplusplus)
