#pragma once

#include <memory>
#include <optional>
#include <string>

/// The little that the daemon takes from OpenSSL directly.
namespace broker {

/// Sets up the locked memory for secrets. Call it once, first. False if the system would not lock it.
bool start_crypto();

/// A password or passphrase, in memory that is locked, left out of core files, and wiped when the last
/// copy goes. Copies share it, so it is never duplicated.
class Secret {
public:
    explicit Secret(std::string_view text);

    [[nodiscard]] std::string_view view() const { return {bytes_.get(), size_}; }
    [[nodiscard]] const char* c_str() const { return bytes_.get(); }

private:
    std::shared_ptr<char> bytes_;
    std::size_t size_;
};

std::string random_bytes(std::size_t count);
std::string sha256(std::string_view data);
std::string hmac_sha1(std::string_view key, std::string_view data);
std::string to_base64(std::string_view bytes);
std::optional<std::string> from_base64(std::string_view text);

} // namespace broker
