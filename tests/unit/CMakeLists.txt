add_executable(unit_tests main.cpp connection.cpp job.cpp stream.cpp ../fuzz/fake_server.cpp)
target_link_libraries(unit_tests PRIVATE broker_async broker_core OpenSSL::Crypto doctest::doctest)
# These use neither threads nor an event loop.
if(NOT BROKER_SANITIZE STREQUAL thread)
    target_sources(unit_tests PRIVATE
        certificate.cpp codec.cpp command_line.cpp config.cpp delegation.cpp fit.cpp host_key.cpp multiplexer.cpp
        pacing.cpp placement.cpp properties.cpp rekey_policy.cpp released.cpp scheduler.cpp secret_store.cpp settings.cpp
        socks.cpp status_text.cpp text.cpp wait_queue.cpp
        ../fuzz/targets.cpp ../fuzz/transport_targets.cpp ../fuzz/trust_targets.cpp)
    target_link_libraries(unit_tests PRIVATE client_core)
endif()
target_compile_definitions(unit_tests PRIVATE DOCTEST_CONFIG_SUPER_FAST_ASSERTS
                           "BROKER_DOCS=\"${PROJECT_SOURCE_DIR}/docs\"" "BROKER_SAMPLES=\"${PROJECT_SOURCE_DIR}/tests/samples\"")
unite_folders(unit_tests)
set_source_files_properties(main.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
add_test(NAME unit COMMAND unit_tests)
set_tests_properties(unit PROPERTIES ENVIRONMENT ASAN_OPTIONS=detect_stack_use_after_return=1)
