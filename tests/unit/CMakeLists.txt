add_executable(unit_tests
    main.cpp
    certificate.cpp rekey_policy.cpp
    codec.cpp command_line.cpp config.cpp connection.cpp delegation.cpp fit.cpp host_key.cpp job.cpp multiplexer.cpp
    pacing.cpp placement.cpp properties.cpp released.cpp scheduler.cpp secret_store.cpp settings.cpp socks.cpp
    status_text.cpp stream.cpp text.cpp wait_queue.cpp
    ../fuzz/fake_server.cpp ../fuzz/targets.cpp ../fuzz/transport_targets.cpp ../fuzz/trust_targets.cpp)
target_link_libraries(unit_tests PRIVATE broker_async broker_core client_core OpenSSL::Crypto doctest::doctest)
target_compile_definitions(unit_tests PRIVATE DOCTEST_CONFIG_SUPER_FAST_ASSERTS
                           "BROKER_DOCS=\"${PROJECT_SOURCE_DIR}/docs\"" "BROKER_SAMPLES=\"${PROJECT_SOURCE_DIR}/tests/samples\"")
unite_folders(unit_tests)
set_source_files_properties(main.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
add_test(NAME unit COMMAND unit_tests)
