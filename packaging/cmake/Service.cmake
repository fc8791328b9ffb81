# The systemd service names brokerd by its path, which is known only while installing.

function(write_service folder brokerd)
    string(REPLACE "%" "%%" brokerd "${brokerd}")
    if(brokerd MATCHES " ")
        set(brokerd "\"${brokerd}\"")
    endif()
    configure_file("${CMAKE_CURRENT_FUNCTION_LIST_DIR}/../systemd/ssh-broker.service.in"
                   "${folder}/ssh-broker.service" @ONLY NO_SOURCE_PERMISSIONS)
endfunction()

macro(install_service)
    get_filename_component(prefix "${CMAKE_INSTALL_PREFIX}/" ABSOLUTE)
    message(STATUS "Installing: $ENV{DESTDIR}${prefix}/share/systemd/user/ssh-broker.service")
    write_service("$ENV{DESTDIR}${prefix}/share/systemd/user" "${prefix}/bin/brokerd")
    list(APPEND CMAKE_INSTALL_MANIFEST_FILES "${prefix}/share/systemd/user/ssh-broker.service")
endmacro()
