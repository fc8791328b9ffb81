#pragma once

#include <memory>
#include <string_view>

namespace broker {

/// A password, passphrase or key, in memory that is left out of core files and wiped when the last copy
/// goes. Copies share it, so it is never duplicated. It is locked against swapping as far as `ulimit -l`
/// allows; beyond that it is still held, and the log says so once.
class Secret {
public:
    explicit Secret(std::string_view text);

    [[nodiscard]] std::string_view view() const { return {bytes_.get(), size_}; }
    [[nodiscard]] const char* c_str() const { return bytes_.get(); }

private:
    std::shared_ptr<char> bytes_;
    std::size_t size_;
};

} // namespace broker
