#pragma once

#include <string_view>

namespace client::transfer {

/// How OpenSSH's uploads, downloads and copies between hosts differ, which is mostly in their words.
/// In a message, %s is the source, %n its last component, %t the target and %r the refusal.
struct Direction {
    bool from_server;
    bool to_server;
    std::string_view entering;
    std::string_view unknown_source;
    std::string_view irregular;
    std::string_view skipped;
    std::string_view open_source;
    std::string_view open_target;
    std::string_view read;
    std::string_view write;
    std::string_view truncate;
    std::string_view change;
    std::string_view sync;
    std::string_view close;
    std::string_view resume_too_long;
    std::string_view unresolved;
    std::string_view list;
    std::string_view make_directory;
    std::string_view change_directory;
    std::string_view failed_in_tree;
};

inline constexpr Direction upload{
    .from_server = false,
    .to_server = true,
    .entering = "Entering %s",
    .unknown_source = "open local \"%s\": %r",
    .irregular = "local \"%s\" is not a regular file",
    .skipped = "%n: not a regular file",
    .open_source = "open local \"%s\": %r",
    .open_target = "dest open \"%t\": %r",
    .read = "read local \"%s\": %r",
    .write = "write remote \"%t\": %r",
    .truncate = "remote fsetstat: %r",
    .change = "remote fsetstat: %r",
    .sync = "remote fsync: %r",
    .close = "close remote: %r",
    .resume_too_long = "resume \"%s\": destination file same size or larger",
    .unresolved = "upload \"%t\": path canonicalization failed",
    .list = "local opendir \"%s\": %r",
    .make_directory = "remote mkdir \"%t\": %r",
    .change_directory = "remote setstat \"%t\": %r",
    .failed_in_tree = "upload \"%s\" to \"%t\" failed",
};

inline constexpr Direction download{
    .from_server = true,
    .to_server = false,
    .entering = "Retrieving %s",
    .unknown_source = "stat remote: %r",
    .irregular = "download %s: not a regular file",
    .skipped = "download \"%s\": not a regular file",
    .open_source = "remote open \"%s\": %r",
    .open_target = "open local \"%t\": %r",
    .read = "read remote \"%s\" : %r",
    .write = "write local \"%t\": %r",
    .truncate = "local ftruncate \"%t\": %r",
    .change = "local chmod \"%t\": %r",
    .sync = "local sync \"%t\": %r",
    .close = "close local \"%t\": %r",
    .resume_too_long = "Unable to resume download of \"%t\": local file is larger than remote",
    .unresolved = "download \"%s\": path canonicalization failed",
    .list = "remote readdir(\"%s\"): %r",
    .make_directory = "mkdir %t: %r",
    .change_directory = "local chmod directory \"%t\": %r",
    .failed_in_tree = "Download of file %s to %t failed",
};

inline constexpr Direction between_hosts{
    .from_server = true,
    .to_server = true,
    .unknown_source = "stat remote: %r",
    .irregular = "download \"%s\": not a regular file",
    .skipped = "origin \"%s\": not a regular file",
    .open_source = "origin open \"%s\": %r",
    .open_target = "dest open \"%t\": %r",
    .read = "read origin \"%s\": %r",
    .write = "write dest \"%t\": %r",
    .truncate = "remote fsetstat: %r",
    .change = "remote fsetstat: %r",
    .close = "close remote: %r",
    .unresolved = "crossload \"%s\": path canonicalization failed",
    .list = "remote readdir(\"%s\"): %r",
    .make_directory = "remote mkdir \"%t\": %r",
    .change_directory = "remote setstat \"%t\": %r",
    .failed_in_tree = "crossload \"%s\" to \"%t\" failed",
};

} // namespace client::transfer
