#pragma once

#include "broker/connect/login.hpp"
#include "broker/pool/forgetting.hpp"
#include "broker/pool/login_term.hpp"
#include "proto/frame.hpp"

namespace broker {

/// What a daemon tells its successor about one route. The reader is a later release, so add fields at the
/// end only.
struct SavedRoute {
    static constexpr proto::FrameType type = proto::FrameType::saved_route;

    struct Key {
        std::string digest;
        bool is_in_keyring = false;
        static auto fields(auto& self) { return std::tie(self.digest, self.is_in_keyring); }
    };

    proto::Target target;
    proto::Strings names;
    proto::Strings inventory_names;
    LoginTerm term;
    /// Set if the login to `target` can be repeated with nobody present.
    std::optional<TrustedKey> trusted_key;
    bool was_connected = false;
    std::vector<SecretStore::Purpose> purposes;
    std::vector<Key> keys;
    proto::Strings masters; ///< control paths
    Forgetting::Debt to_forget;
    /// A password for each purpose, and then a passphrase for each key. They travel in frames of their own,
    /// so that no buffer keeps a copy.
    std::vector<Secret> secrets;

    static auto fields(auto& self) {
        return std::tie(self.target, self.names, self.inventory_names, self.term, self.trusted_key,
                        self.was_connected, self.purposes, self.keys, self.masters, self.to_forget);
    }
};

} // namespace broker
