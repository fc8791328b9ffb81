add_library(proto STATIC bytes.cpp locations.cpp pattern.cpp target.cpp text.cpp)
target_compile_definitions(proto PUBLIC "BROKER_RELEASE=\"${PROJECT_VERSION}\"")
target_include_directories(proto PUBLIC "${PROJECT_SOURCE_DIR}")
unite_folders(proto)
