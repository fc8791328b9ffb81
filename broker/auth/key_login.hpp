#pragma once

#include "broker/auth/key_file.hpp"
#include "broker/auth/secret_store.hpp"
#include "broker/auth/userauth.hpp"

namespace broker {

/// The publickey method (RFC 4252 section 7), with keys and certificates from files and from the agent.
class KeyLogin {
public:
    KeyLogin(Userauth& userauth, Keyring& keyring, SecretStore& secrets)
        : userauth_(userauth), keyring_(keyring), secrets_(secrets) {}

    /// Offers the keys that are left until one is accepted.
    Task<Userauth::Outcome> attempt();

    [[nodiscard]] const std::string& accepted_file() const { return accepted_file_; }
    /// An accepted key was on a hardware token, which wants a touch.
    [[nodiscard]] bool used_token() const { return used_token_; }
    /// The server would take a key on a token that only OpenSSH can drive.
    [[nodiscard]] bool missed_token() const { return missed_token_; }

private:
    /// Something to show the server, and where its private half is.
    struct Offer {
        std::string blob;
        std::string agent_key;
        std::optional<KeyFile> file;
    };

    using Opener = std::function<std::optional<std::string>(const Secret& passphrase)>;

    Task<> gather();
    std::vector<Offer> read_key_files();
    void add_certificates(const std::vector<Offer>& keys);
    [[nodiscard]] std::optional<std::string> choose_algorithm(const std::string& blob) const;
    Task<Userauth::Outcome> offer(Offer key);
    Task<std::optional<std::string>> sign(const Offer& key, std::string algorithm, std::string data);
    Task<> add_to_agent(const KeyFile& file);
    [[nodiscard]] proto::Writer request_for(const std::string& algorithm, const std::string& blob,
                                            bool is_signed) const;
    Task<std::optional<std::string>> unlock(const KeyFile& file, const Opener& open);

    Userauth& userauth_;
    Keyring& keyring_;
    SecretStore& secrets_;
    std::vector<Offer> offers_;
    std::size_t next_ = 0;
    std::string accepted_file_;
    bool gathered_ = false;
    bool used_token_ = false;
    bool missed_token_ = false;
};

} // namespace broker
