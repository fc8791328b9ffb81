cmake_minimum_required(VERSION 3.25)
project(ssh-broker VERSION 0.1.0 LANGUAGES C CXX)

include(packaging/cmake/Options.cmake)

find_package(Boost 1.81 REQUIRED)
find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(OpenSSL 3 REQUIRED)
find_package(spdlog REQUIRED)
find_package(Threads REQUIRED)
find_package(tomlplusplus REQUIRED)
find_package(ZLIB REQUIRED)
include(packaging/cmake/Libssh2.cmake)

add_subdirectory(proto)
add_subdirectory(broker)
add_subdirectory(client)
include(packaging/cmake/Install.cmake)

if(BROKER_TESTS)
    enable_testing()
    add_subdirectory(tests)
endif()
