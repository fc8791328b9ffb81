find_package(doctest REQUIRED)
add_subdirectory(unit)

# Debian's own Python, which sees the python3-* packages.
find_program(BROKER_PYTHON python3 HINTS /usr/bin REQUIRED)
option(BROKER_DEBIAN_TESTS "Include the tests that need programs from Debian" ON)

function(add_pytest name)
    add_test(NAME ${name} COMMAND ${launcher} "${BROKER_PYTHON}" -B -m pytest -q -p no:cacheprovider ${ARGN}
             WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}")
    set_tests_properties(${name} PROPERTIES TIMEOUT 2400
                         ENVIRONMENT "BROKER_BIN=${PROJECT_BINARY_DIR}/bin;BROKER_PORTABLE=${BROKER_PORTABLE}")
endfunction()

if(NOT BROKER_SANITIZE)
    add_pytest(plugin plugin)
endif()

# Many of these tests wait more than they compute, so they run several at a time. This --dist deals them out one by one,
# where the default would give all the long plays to one worker.
set(end_to_end e2e -n 4 --dist loadgroup)
set(plays "")
if(BROKER_SANITIZE)
    # Plays are long, and most test the plugin. A few take each of its paths through the programs.
    set(plays " and (sanitized or not ansible)")
    list(APPEND end_to_end --one-variation)
endif()
if(BROKER_SANITIZE STREQUAL thread)
    add_pytest(concurrent ${end_to_end} -m concurrent)
elseif(NOT BROKER_DEBIAN_TESTS)
    add_pytest(end_to_end ${end_to_end} -m "not root and not debian${plays}")
else()
    add_pytest(end_to_end ${end_to_end} -m "not root${plays}")
    # Their accounts are in a mount namespace, which only root can make.
    execute_process(COMMAND id -u OUTPUT_VARIABLE uid OUTPUT_STRIP_TRAILING_WHITESPACE)
    if(NOT uid EQUAL 0)
        set(launcher sudo --preserve-env=BROKER_BIN,BROKER_ANSIBLES,BROKER_RSYNCS,PYTEST_ADDOPTS)
    endif()
    add_pytest(become ${end_to_end} -m "root${plays}")
    unset(launcher)
endif()
if(BROKER_DEBIAN_TESTS AND NOT BROKER_SANITIZE)
    add_pytest(packaging packaging)
endif()

# Opt-in, as they are long or need more than the test set-up: `cmake --build build --target NAME`.
set(opt_in "${CMAKE_COMMAND}" -E env "BROKER_BIN=${PROJECT_BINARY_DIR}/bin" "${BROKER_PYTHON}" -B -m)
foreach(name soak openssh_suite)
    add_custom_target(${name} COMMAND ${opt_in} ${name} DEPENDS broker brokerd USES_TERMINAL
                      WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}")
endforeach()
add_custom_target(upgrade COMMAND ${opt_in} pytest -v -p no:cacheprovider upgrade DEPENDS broker brokerd USES_TERMINAL
                  WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}")
add_custom_target(macos COMMAND "${PROJECT_SOURCE_DIR}/packaging/cross.sh" osx-arm64 USES_TERMINAL)
add_custom_target(release_files COMMAND "${PROJECT_SOURCE_DIR}/packaging/release.sh" USES_TERMINAL)
add_custom_target(foreign COMMAND ${opt_in} pytest -v -p no:cacheprovider foreign DEPENDS release_files
                  USES_TERMINAL
                  WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}")
