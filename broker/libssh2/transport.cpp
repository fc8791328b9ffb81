#include "broker/libssh2/transport.hpp"

#include "broker/libssh2/handle.hpp"
#include "broker/libssh2/quirks.hpp"
#include "broker/libssh2/server_opening.hpp"
#include "proto/base/bytes.hpp"

namespace broker {
namespace {

using proto::Cause;
using proto::Strings;

/// libssh2 wants a descriptor, but with both callbacks set it only passes it to fcntl.
constexpr int no_descriptor = -2;

std::string text_of(const char* text) {
    return text != nullptr ? text : "";
}

} // namespace

struct Transport::Session {
    ByteIo io;
    HybridExchange hybrid{io.offload};
    Handle handle = make_handle(this);
    std::string disconnect_reason;
    /// Until the handshake is over.
    struct Opening {
        proto::Algorithms ours;
        ServerOpening theirs;
        bool greeted = false;
    };
    std::unique_ptr<Opening> opening = std::make_unique<Opening>();

    static Session& of(void** self) { return *static_cast<Session*>(*self); }

    static ssize_t on_recv(libssh2_socket_t /*fd*/, void* buffer, std::size_t size, int /*flags*/,
                           void** self) {
        const std::size_t count = of(self).io.read(static_cast<char*>(buffer), size);
        if (of(self).opening) {
            of(self).watch_opening({static_cast<const char*>(buffer), count});
        }
        return count == 0 ? -EAGAIN : static_cast<ssize_t>(count);
    }

    /// libssh2 makes its offer right after it has read the greeting.
    void watch_opening(std::string_view bytes) const {
        opening->theirs.add(bytes);
        if (opening->greeted || !bytes.ends_with('\n') || opening->theirs.greeting().empty()) {
            return;
        }
        opening->greeted = true;
        if (Strings& names = opening->ours.key_exchanges;
            quirks_of(opening->theirs.greeting()).pads_curve25519_wrongly && names.size() > 1) {
            std::erase(names, "curve25519-sha256@libssh.org");
            libssh2_session_method_pref(handle.get(), LIBSSH2_METHOD_KEX, proto::join(names, ",").c_str());
        }
    }

    static ssize_t on_send(libssh2_socket_t /*fd*/, const void* bytes, std::size_t size, int /*flags*/,
                           void** self) {
        of(self).io.write({static_cast<const char*>(bytes), size});
        return static_cast<ssize_t>(size);
    }

    static void on_disconnect(LIBSSH2_SESSION* /*session*/, int reason, const char* text, int size,
                              const char* /*language*/, int /*language_size*/, void** self) {
        const std::string_view words(text,
                                     text != nullptr ? static_cast<std::size_t>(std::min(size, 400)) : 0);
        of(self).disconnect_reason =
            proto::cat("the server disconnected (", reason, "): ", proto::printable(words));
    }

    int report(HybridExchange::Progress progress, const unsigned char** ours, std::size_t* size) const {
        *ours = bytes_of(hybrid.public_value());
        *size = hybrid.public_value().size();
        switch (progress) {
        case HybridExchange::Progress::done: return 0;
        case HybridExchange::Progress::pending: return LIBSSH2_ERROR_EAGAIN;
        default: return LIBSSH2_ERROR_KEY_EXCHANGE_FAILURE;
        }
    }

    static int on_share(void** self, const char* method, const unsigned char** ours, std::size_t* size) {
        return of(self).report(of(self).hybrid.make_key(method), ours, size);
    }

    static int on_secret(void** self, const unsigned char* theirs, std::size_t their_size,
                         unsigned char* secret, const unsigned char** ours, std::size_t* size) {
        const std::string_view value(reinterpret_cast<const char*>(theirs), their_size);
        return of(self).report(of(self).hybrid.agree(value, secret), ours, size);
    }

    template <class Function>
    void set_callback(int kind, Function* function) const {
        libssh2_session_callback_set2(handle.get(), kind, reinterpret_cast<libssh2_cb_generic*>(function));
    }

    [[nodiscard]] Strings supported(int kind, Strings names) const {
        const char** list = nullptr;
        const int count = libssh2_session_supported_algs(handle.get(), kind, &list);
        const Strings known(list, list + std::max(count, 0));
        libssh2_free(handle.get(), static_cast<void*>(list));
        std::erase_if(names, [&](const auto& name) { return !proto::has(known, name); });
        return names;
    }

    /// libssh2 drops unknown names silently, and would accept a list with nothing left.
    Strings prefer(std::initializer_list<int> kinds, const Strings& wanted, std::string_view what) const {
        Strings names = supported(*kinds.begin(), wanted);
        if (names.empty()) {
            proto::fail(Cause::needs_openssh, "the broker has none of these ", what, ": ",
                        proto::join(wanted, ","));
        }
        for (const int kind : kinds) {
            libssh2_session_method_pref(handle.get(), kind, proto::join(names, ",").c_str());
        }
        return names;
    }

    /// libssh2 switches to a rekey's algorithms before their keys exist, so they must never change.
    std::string pin(int kind) const {
        std::string name = text_of(libssh2_session_methods(handle.get(), kind));
        libssh2_session_method_pref(handle.get(), kind, name.c_str());
        return name;
    }

    [[noreturn]] void raise(int code) const {
        if (code == LIBSSH2_ERROR_KEX_FAILURE) {
            proto::fail(Cause::needs_openssh, opening ? opening->theirs.explain_mismatch(opening->ours)
                                                      : "the server changed its algorithms");
        }
        char* text = nullptr;
        libssh2_session_last_error(handle.get(), &text, nullptr, 0);
        std::string reason = text_of(text);
        // libssh2 calls any failed read in a key exchange a timeout, but it has no deadline here.
        if (constexpr std::string_view timeout = "Timeout waiting for"; reason.starts_with(timeout)) {
            reason.replace(0, timeout.size(), "a bad packet in place of the");
        }
        proto::fail(Cause::unreachable, disconnect_reason.empty()
                                            ? proto::cat("protocol error ", code, ": ", reason)
                                            : disconnect_reason);
    }
};

void start_libssh2() {
    libssh2_init(0);
}

Transport::Transport(ByteIo io, const proto::Algorithms& offer) : session_(new Session{std::move(io)}) {
    static constexpr libssh2_hybrid_hooks hooks{Session::on_share, Session::on_secret};
    LIBSSH2_SESSION* handle = session_->handle.get();
    libssh2_hybrid_hooks_set(handle, &hooks);
    libssh2_session_set_blocking(handle, 0);
    libssh2_session_set_read_timeout(handle, INT32_MAX); // the deadlines are ours
    libssh2_session_banner_set(handle, "SSH-2.0-sshbroker_" BROKER_RELEASE);
    libssh2_session_flag(handle, LIBSSH2_FLAG_COMPRESS, 1);
    session_->set_callback(LIBSSH2_CALLBACK_RECV, Session::on_recv);
    session_->set_callback(LIBSSH2_CALLBACK_SEND, Session::on_send);
    session_->set_callback(LIBSSH2_CALLBACK_DISCONNECT, Session::on_disconnect);

    proto::Algorithms& ours = session_->opening->ours;
    ours.key_exchanges = session_->prefer({LIBSSH2_METHOD_KEX}, offer.key_exchanges, "KexAlgorithms");
    ours.host_keys = session_->prefer({LIBSSH2_METHOD_HOSTKEY}, offer.host_keys, "HostKeyAlgorithms");
    Strings ciphers = offer.ciphers;
    if (session_->supported(LIBSSH2_METHOD_MAC_CS, offer.macs).empty() &&
        std::ranges::any_of(ciphers, has_own_mac)) {
        std::erase_if(ciphers, std::not_fn(has_own_mac));
        session_->prefer({LIBSSH2_METHOD_MAC_CS, LIBSSH2_METHOD_MAC_SC}, {"hmac-sha2-256"},
                         "MACs"); // never used
    } else {
        ours.macs = session_->prefer({LIBSSH2_METHOD_MAC_CS, LIBSSH2_METHOD_MAC_SC}, offer.macs, "MACs");
    }
    ours.ciphers = session_->prefer({LIBSSH2_METHOD_CRYPT_CS, LIBSSH2_METHOD_CRYPT_SC}, ciphers, "Ciphers");
    offer_compression(offer.compression, offer.compression);
}

Transport::~Transport() = default;

std::optional<Negotiated> Transport::handshake() {
    LIBSSH2_SESSION* handle = session_->handle.get();
    const int code = libssh2_session_handshake(handle, no_descriptor);
    if (code == LIBSSH2_ERROR_EAGAIN) {
        return std::nullopt;
    }
    if (code != 0) {
        session_->raise(code);
    }
    session_->opening.reset();
    Negotiated agreed{.server_version = text_of(libssh2_session_banner_get(handle)),
                      .key_exchange = session_->pin(LIBSSH2_METHOD_KEX),
                      .host_key_algorithm = session_->pin(LIBSSH2_METHOD_HOSTKEY)};
    std::size_t size = 0;
    const char* bytes = libssh2_session_hostkey(handle, &size, nullptr);
    agreed.host_key.assign(bytes, size);
    bytes = libssh2_session_identifier(handle, &size);
    agreed.session_id.assign(bytes, size);
    bytes = libssh2_session_signature(handle, &size);
    agreed.session_signature.assign(bytes, bytes + size);
    for (const auto& [cipher, mac] : {std::pair(LIBSSH2_METHOD_CRYPT_CS, LIBSSH2_METHOD_MAC_CS),
                                      std::pair(LIBSSH2_METHOD_CRYPT_SC, LIBSSH2_METHOD_MAC_SC)}) {
        agreed.ciphers.push_back(session_->pin(cipher));
        if (const std::string name = session_->pin(mac); !has_own_mac(agreed.ciphers.back())) {
            agreed.macs.push_back(name);
        }
    }
    return agreed;
}

void Transport::receive(const std::function<void(std::string_view)>& deliver) {
    while (true) {
        Allocation message(session_->handle);
        const int code = libssh2_message_read(session_->handle.get(), &message.data, &message.size);
        if (code == LIBSSH2_ERROR_EAGAIN) {
            return;
        }
        if (code != 0) {
            session_->raise(code);
        }
        deliver(message.view());
    }
}

bool Transport::send(std::string_view head, std::string_view body) {
    const int code = libssh2_message_send(session_->handle.get(), bytes_of(head), head.size(), bytes_of(body),
                                          body.size());
    if (code != 0 && code != LIBSSH2_ERROR_EAGAIN) {
        session_->raise(code);
    }
    return code == 0;
}

bool Transport::greeted() const {
    return text_of(libssh2_session_banner_get(session_->handle.get())).starts_with("SSH-");
}

bool Transport::dismissed() const {
    return !session_->disconnect_reason.empty();
}

std::optional<std::string> Transport::extension(std::string_view name) const {
    std::size_t size = 0;
    const char* message = libssh2_server_extensions(session_->handle.get(), &size);
    proto::Reader in({message, size});
    if (size == 0) {
        return std::nullopt;
    }
    in.u8();
    for (std::uint32_t count = in.u32(); count > 0 && !in.done(); --count) {
        const bool is_wanted = in.string() == name;
        if (const std::string_view value = in.string(); is_wanted) {
            return std::string(value);
        }
    }
    return std::nullopt;
}

bool Transport::compresses(Direction direction) const {
    const int kind = direction == Direction::out ? LIBSSH2_METHOD_COMP_CS : LIBSSH2_METHOD_COMP_SC;
    return text_of(libssh2_session_methods(session_->handle.get(), kind)) != "none";
}

void Transport::offer_compression(bool out, bool in) {
    for (const auto& [kind, wanted] :
         {std::pair(LIBSSH2_METHOD_COMP_CS, out), std::pair(LIBSSH2_METHOD_COMP_SC, in)}) {
        // Never plain "zlib", which would inflate data from a peer that is not yet verified.
        libssh2_session_method_pref(session_->handle.get(), kind, wanted ? "zlib@openssh.com,none" : "none");
    }
}

void Transport::start_rekey() {
    if (const int code = libssh2_rekey_start(session_->handle.get()); code != 0) {
        session_->raise(code);
    }
}

bool Transport::is_rekeying() const {
    return libssh2_rekey_is_under_way(session_->handle.get()) != 0;
}

KeyUsage Transport::key_usage() const {
    const libssh2_key_usage usage = libssh2_key_usage_get(session_->handle.get());
    return {usage.exchanges, usage.bytes, usage.packets};
}

} // namespace broker
