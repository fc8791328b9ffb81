add_library(proto STATIC
    base/bytes.cpp base/file.cpp base/locations.cpp base/os_common.cpp base/pattern.cpp base/text.cpp
    rsync_options.cpp run_id.cpp status.cpp target.cpp)
target_compile_definitions(proto PUBLIC "BROKER_RELEASE=\"${PROJECT_VERSION}\"")
target_include_directories(proto PUBLIC "${PROJECT_SOURCE_DIR}")
unite_folders(proto)

if(APPLE)
    target_sources(proto PRIVATE base/os_macos.cpp base/os_io_portable.cpp)
    target_compile_definitions(proto PRIVATE __STDC_WANT_LIB_EXT1__=1)
elseif(BROKER_PORTABLE)
    target_sources(proto PRIVATE base/os_linux.cpp base/os_io_portable.cpp)
else()
    target_sources(proto PRIVATE base/os_linux.cpp base/os_io_linux.cpp)
endif()
