# The static library `ssh2`: Debian's source package, our patches, and our added files.
# Only the transport, key exchange and cryptography are used, so the rest is not built.

cmake_path(SET ours NORMALIZE "${CMAKE_CURRENT_LIST_DIR}/../libssh2")
set(BROKER_LIBSSH2_SOURCE "$ENV{BROKER_LIBSSH2_SOURCE}" CACHE PATH "Debian's libssh2 source package, unpacked")

set(pristine "${BROKER_LIBSSH2_SOURCE}")
if(NOT pristine AND EXISTS "${PROJECT_SOURCE_DIR}/third-party/libssh2")
    set(pristine "${PROJECT_SOURCE_DIR}/third-party/libssh2") # a release's source archive has it
elseif(NOT pristine)
    set(pristine "${PROJECT_BINARY_DIR}/libssh2/debian-source")
    if(NOT EXISTS "${pristine}/openssh")
        message(STATUS "Fetching Debian's libssh2 and OpenSSH source packages")
        execute_process(COMMAND sh "${ours}/fetch.sh" "${pristine}" COMMAND_ERROR_IS_FATAL ANY)
    endif()
endif()
if(NOT EXISTS "${pristine}/debian/changelog")
    message(FATAL_ERROR "${pristine} is not an unpacked Debian source package of libssh2")
endif()
if(NOT EXISTS "${pristine}/openssh/sntrup761.c")
    message(FATAL_ERROR "${pristine} lacks OpenSSH's post-quantum code: make it again with ${ours}/fetch.sh")
endif()
file(STRINGS "${pristine}/debian/changelog" heading LIMIT_COUNT 1)
string(REGEX REPLACE ".*\\((.*)\\).*" "\\1" LIBSSH2_DEBIAN_VERSION "${heading}")

file(GLOB patches CONFIGURE_DEPENDS "${ours}/patches/*.patch")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${patches})
list(LENGTH patches LIBSSH2_PATCH_COUNT)
set(series "${LIBSSH2_DEBIAN_VERSION}")
foreach(patch IN LISTS patches)
    file(SHA256 "${patch}" digest)
    string(APPEND series " ${digest}")
endforeach()

set(patched "${PROJECT_BINARY_DIR}/libssh2/patched")
if(NOT series STREQUAL LIBSSH2_APPLIED_SERIES OR NOT EXISTS "${patched}/src")
    file(REMOVE_RECURSE "${patched}")
    file(COPY "${pristine}/src" "${pristine}/include" DESTINATION "${patched}")
    foreach(patch IN LISTS patches)
        execute_process(COMMAND patch --silent -p1 --input "${patch}" WORKING_DIRECTORY "${patched}"
                        COMMAND_ERROR_IS_FATAL ANY)
    endforeach()
    set(LIBSSH2_APPLIED_SERIES "${series}" CACHE INTERNAL "")
endif()

set(sources bcrypt_pbkdf chacha channel cipher-chachapoly comp crypt crypto global hostkey keepalive kex mac
            misc packet pem poly1305 session)
list(TRANSFORM sources REPLACE "(.+)" "${patched}/src/\\1.c")
set(added host_certificates hybrid_kex messages whole_packets)
list(TRANSFORM added REPLACE "(.+)" "${ours}/added/\\1.c")
set_source_files_properties(${sources} PROPERTIES COMPILE_OPTIONS -w)

add_library(ssh2 STATIC ${sources} ${added})
target_include_directories(ssh2 SYSTEM PUBLIC "${patched}/include" PRIVATE "${patched}/src")
target_include_directories(ssh2 PUBLIC "${ours}/added")
target_compile_definitions(ssh2 PRIVATE
    LIBSSH2_OPENSSL LIBSSH2_HAVE_ZLIB LIBSSH2_NO_RC4 LIBSSH2_NO_CAST LIBSSH2_NO_BLOWFISH
    HAVE_UNISTD_H HAVE_INTTYPES_H HAVE_SYS_SELECT_H HAVE_SYS_UIO_H HAVE_SYS_SOCKET_H HAVE_SYS_IOCTL_H
    HAVE_SYS_TIME_H HAVE_GETTIMEOFDAY HAVE_STRTOLL HAVE_SNPRINTF HAVE_POLL HAVE_O_NONBLOCK
    "$<IF:$<PLATFORM_ID:Darwin>,HAVE_MEMSET_S;__STDC_WANT_LIB_EXT1__=1,HAVE_EXPLICIT_BZERO>")
target_link_libraries(ssh2 PUBLIC OpenSSL::Crypto PRIVATE ZLIB::ZLIB)

# The static library `kem`: OpenSSH's ML-KEM and sntrup761, unchanged. They are several times slower below -O3.
add_library(kem STATIC "${pristine}/openssh/sntrup761.c" "${ours}/kem/kem.c")
target_include_directories(kem PUBLIC "${ours}/kem")
target_include_directories(kem SYSTEM PRIVATE "${pristine}/openssh")
target_compile_options(kem PRIVATE -O3 -w -fno-sanitize=all)
target_link_libraries(kem PRIVATE OpenSSL::Crypto)

# Both are linked into the daemon, so their licences go with it. OpenSSH's two files open with theirs.
set(LIBSSH2_LICENSES "${PROJECT_BINARY_DIR}/libssh2/licenses")
configure_file("${pristine}/COPYING" "${LIBSSH2_LICENSES}/libssh2/COPYING" COPYONLY)
foreach(name libcrux_mlkem768_sha3.h sntrup761.c)
    file(READ "${pristine}/openssh/${name}" opening LIMIT 4096)
    string(FIND "${opening}" "\n#" code)
    string(SUBSTRING "${opening}" 0 ${code} opening)
    file(WRITE "${LIBSSH2_LICENSES}/openssh/${name}.txt" "${opening}")
endforeach()
