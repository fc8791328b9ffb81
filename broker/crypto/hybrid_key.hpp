#pragma once

#include <memory>
#include <optional>
#include <string>

struct kem;
struct evp_pkey_st;

namespace broker {

/// The client's key pair for one hybrid key exchange: a post-quantum KEM, and X25519 in case that is broken.
class HybridKey {
public:
    /// Whether the work is worth a thread. sntrup761 takes about ten milliseconds, and ML-KEM a fraction of
    /// one.
    static bool is_slow(std::string_view method) { return method.starts_with("sntrup761"); }

    explicit HybridKey(std::string_view method);
    HybridKey(const HybridKey&) = delete;
    HybridKey& operator=(const HybridKey&) = delete;
    ~HybridKey();

    [[nodiscard]] const std::string& public_value() const { return public_value_; }

    /// The hash of both shared secrets. Nothing if the server's value has the wrong size, or is degenerate.
    [[nodiscard]] std::optional<std::string> agree(std::string_view server_value) const;

private:
    const kem& kem_;
    std::string kem_private_key_;
    std::unique_ptr<evp_pkey_st, void (*)(evp_pkey_st*)> x25519_;
    std::string public_value_;
};

} // namespace broker
