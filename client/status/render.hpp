#pragma once

#include "proto/status.hpp"

namespace client {

/// `status --json`, as docs/status.md describes it. No status means no daemon.
std::string render_json(const std::optional<proto::Status>& status, bool is_installed = true);

struct Layout {
    std::size_t columns = 80;
    bool colour = false;
    bool every_connection = false; ///< otherwise a long list of idle ones is summed up
};

std::string render_text(const std::optional<proto::Status>& status, const Layout& layout,
                        const std::string& warning = "");

} // namespace client
