# `cmake --install`, and CPack's .deb and tarball. Everything but the systemd service can be moved
# afterwards. The folders are fixed, because the client and the completions find things relative to themselves.

set(packaging "${PROJECT_SOURCE_DIR}/packaging")

function(install_link target folder name)
    set(link "${PROJECT_BINARY_DIR}/packaging/links/${folder}/${name}")
    file(MAKE_DIRECTORY "${PROJECT_BINARY_DIR}/packaging/links/${folder}")
    file(CREATE_LINK "${target}" "${link}" SYMBOLIC)
    install(FILES "${link}" DESTINATION "${folder}")
endfunction()

set(CMAKE_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
    OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)

install(TARGETS broker brokerd RUNTIME DESTINATION bin)
if(BROKER_SELF_CONTAINED AND NOT OPENSSL_USE_STATIC_LIBS)
    file(REAL_PATH "${OPENSSL_CRYPTO_LIBRARY}" shared_crypto)
    install(FILES "${shared_crypto}" DESTINATION lib/ssh-broker)
    set_target_properties(brokerd PROPERTIES INSTALL_RPATH "$<IF:$<PLATFORM_ID:Darwin>,@loader_path,$ORIGIN>/../lib/ssh-broker")
endif()
foreach(name ssh sftp scp rsync askpass)
    install_link(broker bin broker-${name})
endforeach()
foreach(name ssh sftp scp)
    install_link(../../bin/broker libexec/ssh-broker ${name})
endforeach()

install(DIRECTORY "${PROJECT_SOURCE_DIR}/client/ansible" DESTINATION share/ssh-broker FILES_MATCHING PATTERN *.py
        PATTERN *.cfg PATTERN __pycache__ EXCLUDE)

foreach(page broker.1 broker-ssh.1 brokerd.1 broker.toml.5)
    string(REGEX MATCH "[0-9]$" section ${page})
    configure_file("${packaging}/man/${page}" packaging/man/${page} @ONLY)
    install(FILES "${PROJECT_BINARY_DIR}/packaging/man/${page}" DESTINATION share/man/man${section})
endforeach()
foreach(name sftp scp rsync askpass)
    install_link(broker-ssh.1 share/man/man1 broker-${name}.1)
endforeach()

install(PROGRAMS "${packaging}/completions/candidates.sh" DESTINATION share/ssh-broker RENAME candidates)
install(FILES "${packaging}/completions/broker.bash" DESTINATION share/bash-completion/completions RENAME broker)
install(FILES "${packaging}/completions/broker.zsh" DESTINATION share/zsh/site-functions RENAME _broker)
install(FILES "${packaging}/completions/broker.fish" DESTINATION share/fish/vendor_completions.d)
# bash and fish load a completion by its command's name.
foreach(name broker-ssh broker-sftp broker-scp broker-rsync brokerd)
    install_link(broker share/bash-completion/completions ${name})
    install_link(broker.fish share/fish/vendor_completions.d ${name}.fish)
endforeach()

install(FILES "${PROJECT_SOURCE_DIR}/LICENSE" DESTINATION share/doc/ssh-broker)
set(BROKER_LICENSES "" CACHE PATH "A folder with the licences of the libraries that a self-contained build takes in")
foreach(folder IN ITEMS ${LIBSSH2_LICENSES} ${BROKER_LICENSES})
    install(DIRECTORY "${folder}/" DESTINATION share/doc/ssh-broker/licenses)
endforeach()
install(FILES "${packaging}/broker.toml" DESTINATION share/doc/ssh-broker/examples)
install(FILES "${PROJECT_SOURCE_DIR}/README.md" "${PROJECT_SOURCE_DIR}/CHANGELOG.md" DESTINATION share/doc/ssh-broker)
install(DIRECTORY "${PROJECT_SOURCE_DIR}/docs" DESTINATION share/doc/ssh-broker)

if(APPLE)
    install(FILES "${packaging}/launchd/ssh-broker.plist" DESTINATION share/ssh-broker)
else()
    install(FILES "${packaging}/systemd/ssh-broker.socket" DESTINATION share/systemd/user)
    install(SCRIPT "${packaging}/cmake/Service.cmake")
    install(CODE [[install_service()]])
endif()

set(CPACK_GENERATOR DEB TGZ)
set(CPACK_SOURCE_GENERATOR "")
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_STRIP_FILES ON)
set(CPACK_PRE_BUILD_SCRIPTS "${packaging}/cmake/Stage.cmake")
set(CPACK_PACKAGE_FILE_NAME "${PROJECT_NAME}-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR}")
set(CPACK_PACKAGE_CONTACT "The ssh-broker authors <ssh-broker@example.org>" CACHE STRING "The .deb's maintainer")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "shared SSH logins for Ansible, rsync, git and ssh")
set(CPACK_PACKAGE_DESCRIPTION "\
A per-user daemon logs in to each SSH host once and holds the connection.
Its own ssh, sftp, scp and rsync reuse it, so a password or a one-time
code is asked for once. It also carries rsync from one host to another, as
Ansible's synchronize with delegate_to needs. Nothing is installed on hosts.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_COMPRESSION_TYPE xz)
set(CPACK_DEBIAN_PACKAGE_SECTION net)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "openssh-client, rsync")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS ansible)
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA "${packaging}/debian/prerm")
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
set(CPACK_BROKER_LIBSSH2_VERSION "${LIBSSH2_DEBIAN_VERSION}")
include(CPack)
