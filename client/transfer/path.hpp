#pragma once

#include <string>

namespace client::transfer {

/// An empty `directory` is the current one.
inline std::string path_in(const std::string& directory, const std::string& name) {
    return directory.empty() || directory.ends_with('/') ? directory + name : directory + '/' + name;
}

inline std::string absolute(const std::string& path, const std::string& directory) {
    return path.starts_with('/') ? path : path_in(directory, path);
}

/// What a copy of `path` is called inside a directory. Never `..`, which would be outside it.
inline std::string name_of(const std::string& path) {
    const std::string trimmed = path.substr(0, path.find_last_not_of('/') + 1);
    const std::string name = trimmed.substr(trimmed.rfind('/') + 1);
    return name.empty() || name == ".." ? "." : name;
}

} // namespace client::transfer
