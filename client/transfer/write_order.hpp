#pragma once

#include "client/transfer/future.hpp"

#include <map>
#include <string>
#include <vector>

namespace client::transfer {

/// Files are copied many at a time, but two that reach one target must end as if they had gone in order:
/// never mingled, and with the later one's content.
class WriteOrder {
public:
    /// A file's place in the walk: the index of its source, and of each entry on the way down.
    using Rank = std::vector<std::size_t>;

    /// Waits until nobody is writing `path`, which has no links in it. False if a later file has been written
    /// there already; otherwise end() must follow.
    Future<bool> begin(std::string path, Rank rank);
    void end(const std::string& path);

private:
    /// By path in lower case, as the file system may not tell cases apart. Each has those who wait for it.
    std::map<std::string, std::vector<Future<bool>::Promise>> being_written_;
    std::map<std::string, Rank> last_writer_;
};

} // namespace client::transfer
