# A project of its own, which run.sh builds: it needs clang, and only the parsers.
cmake_minimum_required(VERSION 3.25)
project(ssh-broker-fuzz LANGUAGES CXX)

find_package(OpenSSL 3 REQUIRED)
find_package(tomlplusplus REQUIRED)

cmake_path(SET root NORMALIZE "${PROJECT_SOURCE_DIR}/../..")
set(parsers
    proto/bytes proto/locations proto/pattern proto/target proto/text
    broker/delegation/petition broker/delegation/rsync_command broker/forward/socks broker/login/agent_reply
    broker/settings/settings broker/ssh/channel broker/ssh/multiplexer broker/system/crypto broker/system/file
    broker/trust/known_hosts broker/trust/public_key
    client/config/algorithms client/config/forward_spec client/config/keywords client/config/options
    client/config/reader client/config/tokens client/status/text client/system/io client/system/process
    client/system/user)
list(TRANSFORM parsers REPLACE "(.+)" "${root}\\1.cpp")

add_executable(fuzzer main.cpp targets.cpp ${parsers})
target_compile_features(fuzzer PRIVATE cxx_std_20)
target_include_directories(fuzzer PRIVATE "${root}")
target_compile_definitions(fuzzer PRIVATE _GLIBCXX_ASSERTIONS "BROKER_RELEASE=\"fuzz\"")
target_compile_options(fuzzer PRIVATE -O1 -g1 -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all
                       -Wno-deprecated-declarations) # libstdc++ 12 warns about its own stable_sort
target_link_options(fuzzer PRIVATE -fsanitize=fuzzer,address,undefined)
target_link_libraries(fuzzer PRIVATE OpenSSL::Crypto tomlplusplus::tomlplusplus md)
