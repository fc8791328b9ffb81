# Build options and the flags that every target shares.

option(BROKER_WERROR "Treat warnings as errors" OFF)
option(BROKER_TESTS "Build the tests" OFF)
option(BROKER_UNITY "Compile the files of each folder together, as CI does" ON)
option(BROKER_PORTABLE "On Linux, use the descriptor and signal code that macOS uses" OFF)
option(BROKER_SELF_CONTAINED "Need no shared library of the system's but the C library" OFF)
set(BROKER_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined or thread")

if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 12)
    message(FATAL_ERROR "This takes g++ 12 or later, and ${CMAKE_CXX_COMPILER} is ${CMAKE_CXX_COMPILER_VERSION}")
endif()
if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_C_FLAGS_RELEASE -O2)
set(CMAKE_CXX_FLAGS_RELEASE -O2)
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")

add_compile_options(-Wall -Wextra -Wshadow -Wno-missing-field-initializers -fstack-protector-strong
                    -ffunction-sections -fdata-sections "-ffile-prefix-map=${PROJECT_SOURCE_DIR}/=")
if(APPLE)
    add_link_options(LINKER:-dead_strip)
else()
    # The last of these notes the flags in each program, where a test finds them.
    add_compile_options(-fstack-clash-protection -frecord-gcc-switches)
    add_link_options(LINKER:--gc-sections,--as-needed,-z,relro,-z,now)
endif()
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
    add_compile_options(-fcf-protection=full)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
    add_compile_options(-mbranch-protection=standard)
endif()
# g++ 12 reports faults inside libstdc++ and Asio that cannot happen.
add_compile_options("$<$<COMPILE_LANG_AND_ID:CXX,GNU>:-Wno-restrict;-Wno-maybe-uninitialized;-Wno-mismatched-new-delete>")
add_compile_definitions(_GLIBCXX_ASSERTIONS)

if(BROKER_WERROR)
    add_compile_options(-Werror)
endif()
if(BROKER_SANITIZE)
    add_compile_options(-fsanitize=${BROKER_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer -O0 -g1)
    # TSan cannot follow Asio's fences. It needs none of them: handlers change threads under a mutex.
    add_compile_options("$<$<CXX_COMPILER_ID:GNU>:-Wno-tsan>")
    # Undefined behaviour traps, and ASan shows where. UBSan's own messages are 28 MB that every call would have to load.
    add_compile_options(-fsanitize-undefined-trap-on-error)
    add_link_options(-fsanitize=${BROKER_SANITIZE} -fsanitize-undefined-trap-on-error
                     "$<$<CXX_COMPILER_ID:GNU>:-static-libasan>")
elseif(NOT CMAKE_BUILD_TYPE STREQUAL Debug)
    add_compile_options(-U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=3 -ftrivial-auto-var-init=zero)
endif()

# Most of a file's time goes to the headers that it shares with its neighbours. So with BROKER_UNITY each folder, with those
# inside it, is one translation unit. That keeps the builds and clang-tidy short.
function(unite_folders target)
    get_target_property(sources ${target} SOURCES)
    foreach(source IN LISTS sources)
        string(REGEX MATCH "^(\\.\\./)?[a-z0-9_]+/" folder "${source}")
        string(MAKE_C_IDENTIFIER "${target}/${folder}" group)
        set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
    endforeach()
    set_target_properties(${target} PROPERTIES UNITY_BUILD ${BROKER_UNITY} UNITY_BUILD_MODE GROUP)
    if(BROKER_UNITY)
        # g++ takes an included .cpp for a header, where a coroutine must not hold a lambda.
        target_compile_options(${target} PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
    endif()
endfunction()
