#include "tests/fuzz/fake_server.hpp"

#include "broker/crypto/crypto.hpp"

#include <openssl/hmac.h>

namespace fuzz {
namespace {

using proto::Writer;
using Key = std::unique_ptr<EVP_PKEY, decltype(&EVP_PKEY_free)>;

constexpr std::string_view server_version = "SSH-2.0-fake";
constexpr std::size_t key_bytes = 32;

unsigned char* raw(std::string& text) {
    return reinterpret_cast<unsigned char*>(text.data());
}

Key fixed_key(int type) {
    std::string seed(key_bytes, 's');
    return {EVP_PKEY_new_raw_private_key(type, nullptr, raw(seed), seed.size()), EVP_PKEY_free};
}

std::string public_half(const Key& key) {
    std::string bytes(key_bytes, '\0');
    std::size_t size = bytes.size();
    EVP_PKEY_get_raw_public_key(key.get(), raw(bytes), &size);
    return bytes;
}

/// As an mpint (RFC 8731 section 3.1).
std::string shared_secret(const Key& ours, std::string theirs) {
    const Key peer(EVP_PKEY_new_raw_public_key(EVP_PKEY_X25519, nullptr, raw(theirs), theirs.size()),
                   EVP_PKEY_free);
    const std::unique_ptr<EVP_PKEY_CTX, decltype(&EVP_PKEY_CTX_free)> context(
        EVP_PKEY_CTX_new(ours.get(), nullptr), EVP_PKEY_CTX_free);
    std::string secret(key_bytes, '\0');
    std::size_t size = secret.size();
    EVP_PKEY_derive_init(context.get());
    EVP_PKEY_derive_set_peer(context.get(), peer.get());
    EVP_PKEY_derive(context.get(), raw(secret), &size);
    secret.erase(0, secret.find_first_not_of('\0'));
    return Writer().string(raw(secret)[0] >= 0x80 ? '\0' + secret : secret).bytes();
}

std::string signature_of(const Key& key, std::string data) {
    const std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)> context(EVP_MD_CTX_new(), EVP_MD_CTX_free);
    std::string signature(2 * key_bytes, '\0');
    std::size_t size = signature.size();
    EVP_DigestSignInit(context.get(), nullptr, nullptr, nullptr, key.get());
    EVP_DigestSign(context.get(), raw(signature), &size, raw(data), data.size());
    return Writer().string("ssh-ed25519").string(signature).bytes();
}

} // namespace

std::string FakeServer::offer() {
    Writer out = Writer().u8(20).raw(std::string(16, 'c')).string("curve25519-sha256").string("ssh-ed25519");
    for (const std::string_view list : {"aes128-ctr", "hmac-sha2-256", "zlib@openssh.com,none", ""}) {
        out.string(list).string(list);
    }
    return out.boolean(false).u32(0).bytes();
}

std::string FakeServer::greeting() {
    return proto::cat(server_version, "\r\n", send(offer()));
}

std::string FakeServer::answer(std::string_view from_client) {
    if (client_version_.empty()) {
        client_version_ = from_client.substr(0, from_client.find('\r'));
        return greeting();
    }
    if (cipher_) {
        return send(Writer().u8(6).string("ssh-userauth").bytes());
    }
    proto::Reader packets(from_client);
    const auto next_payload = [&] {
        const std::string_view packet = packets.string();
        return packet.substr(1, packet.size() - 1 - static_cast<std::size_t>(packet[0]));
    };
    client_offer_ = next_payload();
    return exchange_keys(proto::Reader(next_payload().substr(1)).string());
}

std::string FakeServer::exchange_keys(std::string_view client_point) {
    const Key host_key = fixed_key(EVP_PKEY_ED25519);
    const Key ours = fixed_key(EVP_PKEY_X25519);
    const std::string blob = Writer().string("ssh-ed25519").string(public_half(host_key)).bytes();
    const std::string secret = shared_secret(ours, std::string(client_point));
    Writer transcript =
        Writer().string(client_version_).string(server_version).string(client_offer_).string(offer());
    const std::string hash = broker::sha256(
        transcript.string(blob).string(client_point).string(public_half(ours)).raw(secret).bytes());
    std::string packets = send(
        Writer().u8(31).string(blob).string(public_half(ours)).string(signature_of(host_key, hash)).bytes());
    packets += send("\x15");

    // RFC 4253 section 7.2
    const auto derive = [&](char letter) { return broker::sha256(proto::cat(secret, hash, letter, hash)); };
    std::string iv = derive('B');
    std::string key = derive('D');
    mac_key_ = derive('F');
    cipher_.reset(EVP_CIPHER_CTX_new());
    EVP_EncryptInit_ex(cipher_.get(), EVP_aes_128_ctr(), nullptr, raw(key), raw(iv));
    return packets;
}

std::string FakeServer::send(std::string_view payload) {
    const std::size_t padding = 4 + (16 - (payload.size() + 9) % 16) % 16;
    return seal(
        Writer().string(proto::cat(static_cast<char>(padding), payload, std::string(padding, '\0'))).bytes());
}

std::string FakeServer::seal(std::string packet) {
    std::string numbered = Writer().u32(sequence_++).raw(packet).bytes();
    if (!cipher_) {
        return packet;
    }
    std::string mac(key_bytes, '\0');
    HMAC(EVP_sha256(), mac_key_.data(), key_bytes, raw(numbered), numbered.size(), raw(mac), nullptr);
    int size = static_cast<int>(packet.size());
    EVP_EncryptUpdate(cipher_.get(), raw(packet), &size, raw(packet), size);
    return packet + mac;
}

std::string FakeServer::sample_reply() {
    const std::string packets = FakeServer().exchange_keys(public_half(fixed_key(EVP_PKEY_X25519)));
    return packets.substr(0, proto::Reader(packets).u32() + 3);
}

std::string FakeServer::sample_pem_key() {
    // RFC 5915: version 1, the private value, and the curve P-256.
    const std::string der = proto::cat("\x30\x31\x02\x01\x01\x04\x20", std::string(key_bytes, 'k'),
                                       "\xa0\x0a\x06\x08\x2a\x86\x48\xce\x3d\x03\x01\x07");
    const std::string text = broker::to_base64(der);
    return proto::cat("-----BEGIN EC PRIVATE KEY-----\n", text.substr(0, 64), '\n', text.substr(64),
                      "\n-----END EC PRIVATE KEY-----\n");
}

} // namespace fuzz
