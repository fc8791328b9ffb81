# The third parties' libraries, but for libssh2.

# add_headers(NAME HEADER [DEFINITION...]) makes a target of a library that is used through its headers alone.
function(add_headers name header)
    find_path(${name}_INCLUDE ${header} REQUIRED)
    add_library(${name} INTERFACE)
    target_include_directories(${name} SYSTEM INTERFACE "${${name}_INCLUDE}")
    target_compile_definitions(${name} INTERFACE ${ARGN})
endfunction()

add_headers(boost boost/asio.hpp)
add_headers(cli11 CLI/CLI.hpp)
add_headers(json nlohmann/json.hpp)
# The library itself is loaded if a login needs it.
add_headers(gssapi gssapi/gssapi.h)

file(STRINGS "${boost_INCLUDE}/boost/version.hpp" boost_version REGEX "^#define BOOST_VERSION ")
string(REGEX MATCH "[0-9]+" boost_version "${boost_version}")
if(boost_version LESS 108100)
    message(FATAL_ERROR "Boost 1.81 or later is needed, and ${boost_INCLUDE} has ${boost_version}")
endif()

if(BROKER_SELF_CONTAINED)
    add_headers(spdlog spdlog/spdlog.h FMT_HEADER_ONLY)
    add_headers(toml toml++/toml.h)
    set(ZLIB_USE_STATIC_LIBS ON)
    find_library(static_crypto libcrypto.a)
    if(static_crypto)
        set(OPENSSL_USE_STATIC_LIBS ON)
    endif()
    add_compile_definitions(BROKER_OWN_OPENSSL)
    if(NOT APPLE)
        add_link_options(-static-libstdc++ -static-libgcc)
    endif()
else()
    find_package(spdlog REQUIRED)
    find_package(tomlplusplus REQUIRED)
    add_library(spdlog ALIAS spdlog::spdlog)
    add_library(toml ALIAS tomlplusplus::tomlplusplus)
endif()

find_package(OpenSSL 3 REQUIRED COMPONENTS Crypto)
find_package(Threads REQUIRED)
find_package(ZLIB REQUIRED)
