#pragma once

#include "client/transfer/store.hpp"

#include <functional>

namespace client::transfer {

/// A file that the user asked for.
struct Match {
    std::string path;      ///< a directory's ends in a slash, as OpenSSH shows it
    Attributes attributes; ///< of a link's target, if it has one
    bool listed = false;   ///< its last component came from a listing, and not from the user
};

/// Hears of a directory that could not be searched.
using OnUnlisted = std::function<void(const std::string& directory, const Refusal&)>;

/// The files that a pattern with `*?[]` and backslashes names, sorted. The matching is done here, so a server
/// cannot add a name that the pattern does not allow.
Future<std::vector<Match>> glob(Store& store, std::string pattern, OnUnlisted on_unlisted = {});

/// The one file at `path`, or none.
Future<std::vector<Match>> look_up(Store& store, std::string path);

} // namespace client::transfer
