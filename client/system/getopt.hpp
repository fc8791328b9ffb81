#pragma once

#include "proto/base/failure.hpp"

namespace client {

/// Reads flags by getopt's rules: bundles, a value attached or apart, and `--`. Unlike getopt it keeps no
/// global state, prints nothing, and can resume after an operand, as ssh does after the host.
class FlagReader {
public:
    struct Flag {
        char letter;
        std::string value;
    };

    /// `letters` is getopt's list, with a colon after each letter that takes a value.
    FlagReader(const proto::Strings& arguments, std::string_view letters)
        : arguments_(arguments), letters_(letters) {}

    /// Nothing at an operand, or at the end. Fails on an unknown flag or a missing value.
    std::optional<Flag> next() {
        if (offset_ == 0) {
            if (ended_ || done() || arguments_[index_].size() < 2 || arguments_[index_][0] != '-') {
                return std::nullopt;
            }
            if (arguments_[index_] == "--") {
                ended_ = true;
                ++index_;
                return std::nullopt;
            }
            offset_ = 1;
        }
        const std::string& word = arguments_[index_];
        Flag flag{word[offset_++]};
        const auto at = flag.letter == ':' ? std::string_view::npos : letters_.find(flag.letter);
        if (at == std::string_view::npos) {
            proto::fail("unknown option ", flag.letter == '-' ? word : proto::cat('-', flag.letter));
        }
        const bool takes_value = letters_.substr(at + 1).starts_with(':');
        if (takes_value && offset_ == word.size() && index_ + 1 == arguments_.size()) {
            proto::fail("option -", flag.letter, " needs a value");
        }
        if (takes_value) {
            flag.value = offset_ < word.size() ? word.substr(offset_) : arguments_[++index_];
        }
        if (takes_value || offset_ == word.size()) {
            ++index_;
            offset_ = 0;
        }
        return flag;
    }

    [[nodiscard]] bool done() const { return index_ >= arguments_.size(); }
    const std::string& take_operand() { return arguments_[index_++]; }
    [[nodiscard]] proto::Strings rest() const {
        return {arguments_.begin() + static_cast<std::ptrdiff_t>(index_), arguments_.end()};
    }

private:
    const proto::Strings& arguments_;
    std::string_view letters_;
    std::size_t index_ = 0;
    std::size_t offset_ = 0;
    bool ended_ = false;
};

} // namespace client
