cmake_minimum_required(VERSION 3.25)
project(ssh-broker VERSION 0.2.0 LANGUAGES C CXX)

include(packaging/cmake/Options.cmake)

include(packaging/cmake/Dependencies.cmake)
include(packaging/cmake/Libssh2.cmake)

add_subdirectory(proto)
add_subdirectory(broker)
add_subdirectory(client)
include(packaging/cmake/Install.cmake)

if(BROKER_TESTS)
    enable_testing()
    add_subdirectory(tests)
endif()
