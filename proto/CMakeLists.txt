add_library(proto STATIC
    base/bytes.cpp base/file.cpp base/locations.cpp base/os_linux.cpp base/pattern.cpp base/text.cpp
    status.cpp target.cpp)
target_compile_definitions(proto PUBLIC "BROKER_RELEASE=\"${PROJECT_VERSION}\"")
target_include_directories(proto PUBLIC "${PROJECT_SOURCE_DIR}")
unite_folders(proto)
