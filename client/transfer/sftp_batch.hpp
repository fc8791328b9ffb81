#pragma once

#include "proto/base/fd.hpp"

#include <optional>
#include <string>

namespace client::sftp {

/// The lines of `-b`. They are read as they come, as the writer may be waiting for the last one's effect.
class Batch {
public:
    /// `-` is stdin. Fails if the file cannot be opened.
    explicit Batch(const std::string& path);

    /// The current line, without its end. Nothing after the last.
    std::optional<std::string> peek();
    void advance();

    /// Arranges for another program to read the batch from the current line on, and gives its `-b` value.
    std::string pass_on();

private:
    [[nodiscard]] int fd() const { return file_ ? file_.get() : STDIN_FILENO; }
    bool read_more();
    int feed(int pipe);

    proto::Fd file_;
    std::string unread_;
    bool ended_ = false;
};

} // namespace client::sftp
