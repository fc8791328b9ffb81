#pragma once

#include "client/config/options.hpp"
#include "proto/base/fd.hpp"
#include "proto/messages.hpp"

#include <memory>

namespace client {

/// Shows our own messages by LogLevel, on stderr or in the file of `-E`. Nothing reaches either raw.
class Reporter {
public:
    Reporter() = default;
    explicit Reporter(const Options& options, const std::string& log_file = "");

    void show(const proto::Notice& notice) const;
    void failure(std::string_view text) const;

    template <class... Parts>
    void debug(const Parts&... parts) const {
        if (verbosity() > 0) {
            show({proto::Notice::Level::debug, proto::cat(parts...)});
        }
    }

    [[nodiscard]] bool is_quiet() const { return level_ < info; }
    [[nodiscard]] std::uint32_t verbosity() const { return level_ > verbose ? level_ - verbose : 0; }

private:
    enum Level : std::uint8_t { quiet, fatal, error, info, verbose };

    void write_line(std::string_view text) const;

    std::uint32_t level_ = info;
    std::shared_ptr<proto::Fd> file_;
};

} // namespace client
