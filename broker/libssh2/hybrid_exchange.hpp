#pragma once

#include "broker/crypto/hybrid_key.hpp"

#include <atomic>
#include <functional>

namespace broker {

/// Our part in a connection's hybrid key exchanges. It has slow work done aside, and says "not yet"
/// meanwhile.
class HybridExchange {
public:
    /// Starts work on another thread, and has the transport driven again once that is done.
    using Offload = std::function<void(std::function<void()>)>;

    enum class Progress : std::uint8_t { pending, done, failed };

    explicit HybridExchange(Offload offload) : offload_(std::move(offload)) {}

    /// Makes a key for a new exchange.
    Progress make_key(const std::string& method);
    [[nodiscard]] const std::string& public_value() const { return public_value_; }

    /// Writes the secret, and forgets the key.
    Progress agree(std::string_view server_value, unsigned char* secret);

private:
    /// The worker has it until `busy` clears.
    struct Work {
        ~Work();

        bool is_slow = false;
        std::optional<HybridKey> key;
        std::optional<std::string> secret;
        bool agreeing = false;
        std::atomic<bool> busy = false;
    };

    void start(const std::function<void(Work&)>& step);

    Offload offload_;
    std::shared_ptr<Work> work_;
    std::string public_value_;
};

} // namespace broker
