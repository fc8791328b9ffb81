# CPack runs this on the installed tree, just before packing it.

include("${CMAKE_CURRENT_LIST_DIR}/Service.cmake")

if(NOT CPACK_GENERATOR STREQUAL "DEB")
    # A tarball goes anywhere. systemd looks for a bare name in /usr/local/bin and /usr/bin.
    write_service("${CPACK_TEMPORARY_DIRECTORY}/share/systemd/user" brokerd)
    return()
endif()

# The rest is Debian's policy and layout.
set(usr "${CPACK_TEMPORARY_DIRECTORY}/usr")
set(doc "${usr}/share/doc/ssh-broker")

function(compress path)
    execute_process(COMMAND gzip -9n "${path}" COMMAND_ERROR_IS_FATAL ANY)
endfunction()

file(MAKE_DIRECTORY "${usr}/lib")
file(RENAME "${usr}/share/systemd" "${usr}/lib/systemd")
write_service("${usr}/lib/systemd/user" /usr/bin/brokerd)
file(RENAME "${usr}/share/zsh/site-functions" "${usr}/share/zsh/vendor-completions")
file(RENAME "${doc}/LICENSE" "${doc}/copyright")

file(GLOB pages "${usr}/share/man/man?/*")
foreach(page IN LISTS pages)
    if(IS_SYMLINK "${page}")
        file(READ_SYMLINK "${page}" target)
        file(REMOVE "${page}")
        file(CREATE_LINK "${target}.gz" "${page}.gz" SYMBOLIC)
    else()
        compress("${page}")
    endif()
endforeach()

set(ENV{LC_ALL} C)
string(TIMESTAMP date "%a, %d %b %Y %H:%M:%S +0000" UTC)
configure_file("${CMAKE_CURRENT_LIST_DIR}/../debian/changelog.in" "${doc}/changelog" @ONLY)
compress("${doc}/changelog")

execute_process(COMMAND chmod -R u=rwX,go=rX "${usr}" COMMAND_ERROR_IS_FATAL ANY)
