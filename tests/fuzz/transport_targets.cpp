#include "broker/auth/key_file.hpp"
#include "broker/hostkeys/public_key.hpp"
#include "broker/libssh2/private_key.hpp"
#include "broker/libssh2/transport.hpp"
#include "client/mux/protocol.hpp"
#include "client/transfer/remote_store.hpp"
#include "tests/fuzz/fake_server.hpp"
#include "tests/fuzz/targets.hpp"

#include <sys/socket.h>

namespace fuzz {
namespace {

using proto::Writer;

/// A client's transport, which reads from `incoming`.
struct Client {
    explicit Client(const proto::Algorithms& offer)
        : transport({[this](char* buffer, std::size_t size) {
                         const std::size_t count = incoming.view().copy(buffer, size);
                         incoming.consume(count);
                         return count;
                     },
                     [this](std::string_view bytes) { outgoing += bytes; }},
                    offer) {}

    proto::ByteQueue incoming;
    std::string outgoing;
    broker::Transport transport;
};

/// The input is all that a server says, before there are keys.
void handshake(std::string_view input) {
    Client client({{"curve25519-sha256", "ecdh-sha2-nistp256", "diffie-hellman-group-exchange-sha256"},
                   {"ssh-ed25519", "ecdsa-sha2-nistp256", "rsa-sha2-256"},
                   {"aes128-ctr", "aes128-gcm@openssh.com", "chacha20-poly1305@openssh.com"},
                   {"hmac-sha2-256", "hmac-sha2-256-etm@openssh.com"}});
    client.incoming.append(input);
    expect(!client.transport.handshake(), "no handshake succeeds without a signature of its own exchange");
}

/// After a real key exchange, each SSH string of the input is sent with a valid MAC, as a hostile server can.
/// A string starts with a byte of flags: 1 for a whole packet, with a length and padding of its own.
void packets(std::string_view input) {
    Client client({{"curve25519-sha256"}, {"ssh-ed25519"}, {"aes128-ctr"}, {"hmac-sha2-256"}, false, true});
    FakeServer server;
    while (!surely([&] { return client.transport.handshake(); })) {
        client.incoming.append(server.answer(std::exchange(client.outgoing, {})));
    }
    for (proto::Reader in(input); !in.done();) {
        proto::Reader step(in.string());
        const bool is_whole_packet = (step.u8() & 1) != 0;
        client.incoming.append(is_whole_packet ? server.seal(std::string(step.rest()))
                                               : server.send(step.rest()));
        client.transport.receive([](std::string_view message) {
            expect(!message.empty() && message.size() <= 256 << 10,
                   "a message has a number, and a bounded size");
        });
        static_cast<void>(client.transport.send("\x5e", "data"));
        static_cast<void>(client.transport.extension("server-sig-algs"));
    }
}

proto::Strings packet_seeds() {
    const auto row = [](std::initializer_list<Writer> messages) {
        Writer out;
        for (const Writer& message : messages) {
            out.string('\0' + message.bytes());
        }
        return out.bytes();
    };
    const Writer extensions = Writer().u8(7).u32(1).string("server-sig-algs").string("ssh-ed25519");
    const Writer debug = Writer().u8(4).boolean(true).string("text").string("");
    const std::string deflated("\x78\x9c\x8a\x63\x60\x00\x00\x00\x00\xff\xff", 11);
    return {
        row({extensions, debug, Writer().u8(2).string("ignored"), Writer().u8(51).string("password").u8(0)}),
        row({Writer().u8(52), Writer().raw(deflated)}), row({Writer().raw(FakeServer::offer())}),
        Writer().string('\1' + Writer().u32(12).u8(10).u8(53).raw(std::string(10, 'p')).bytes()).bytes()};
}

/// Text is a key file as it stands. Anything else is the inside of one in OpenSSH's format.
void key_file(std::string_view input) {
    const std::string text = input.starts_with("-----") ? std::string(input)
                                                        : proto::cat("-----BEGIN OPENSSH PRIVATE KEY-----\n",
                                                                     broker::to_base64(input),
                                                                     "\n-----END OPENSSH PRIVATE KEY-----\n");
    const auto key = broker::KeyFile::parse("file", text);
    // A passphrase's key derivation takes as long as the file asks.
    if (!key.encrypted) {
        const std::string type = broker::key_type(key.public_key);
        const std::string algorithm = type == "ssh-rsa" ? "rsa-sha2-256" : type;
        const auto signature = broker::sign_with(key.contents, broker::Secret(""), algorithm, "data");
        expect(!signature || proto::Reader(*signature).string() == algorithm,
               "a signature names its algorithm");
    }
}

proto::Strings key_file_seeds() {
    const auto file = [](const Writer& public_part, const Writer& private_part) {
        Writer secret = Writer().u32(7).u32(7).raw(private_part.bytes()).string("comment");
        for (std::uint8_t pad = 1; secret.bytes().size() % 8 != 0; ++pad) {
            secret.u8(pad);
        }
        Writer out = Writer().raw("openssh-key-v1").u8(0).string("none").string("none").string("").u32(1);
        return out.string(public_part.bytes()).string(secret.bytes()).bytes();
    };
    const std::string point(32, 'p');
    const Writer ed25519 = Writer().string("ssh-ed25519").string(point);
    const Writer ecdsa =
        Writer().string("ecdsa-sha2-nistp256").string("nistp256").string('\4' + point + point);
    const std::string modulus = '\0' + std::string(128, '\xc3');
    Writer rsa = Writer().string("ssh-rsa").string(modulus).string("\3");
    return {file(ed25519, Writer(ed25519).string(point + point)), file(ecdsa, Writer(ecdsa).string(point)),
            file(Writer().string("ssh-rsa").string("\3").string(modulus),
                 rsa.string(point).string(point).string(point).string(point)),
            FakeServer::sample_pem_key()};
}

/// The input is all that a server says to one request of each kind.
void sftp_replies(std::string_view input) {
    using namespace client::transfer;
    RemoteStore store([](const std::string&) {});
    if (input.size() % 2 == 0) {
        store.trust_as_openssh();
    }
    auto greeting = store.greet();
    auto listing = store.list("folder");
    auto data = store.read("handle", 0, 8);
    auto attributes = store.stat("file", Store::Links::follow);
    auto path = store.canonical(".");
    auto closing = store.close("handle");
    const auto lost = std::make_exception_ptr(proto::Failure(proto::Cause::other, "lost"));
    try {
        store.requests().receive(input);
    } catch (const proto::Failure&) {
        store.requests().abandon(lost);
        throw;
    }
    const bool listed = listing.ready();
    const bool read = data.ready();
    store.requests().abandon(lost);
    expect(greeting.ready() && listing.ready() && data.ready() && attributes.ready() && path.ready() &&
               closing.ready(),
           "a lost session ends every request");
    expect(store.max_request_bytes() >= 512 && store.max_request_bytes() <= 256 << 10,
           "the limits are in range");
    expect(!read || data.take().value.size() <= 8, "no more is read than was asked for");
    for (const Entry& entry : listed ? listing.take().value : std::vector<Entry>()) {
        expect(!entry.name.empty() && entry.name != ".." && !proto::has(entry.name, '/'),
               "a name stays in its folder");
    }
}

std::string sftp_seed() {
    Writer out;
    const auto reply = [&](std::uint8_t type, std::uint32_t id, const Writer& body) {
        out.string(Writer().u8(type).u32(id).raw(body.bytes()).bytes());
    };
    const Writer attributes = Writer().u32(13).u64(5).u32(0100644).u32(1).u32(2);
    reply(2, 3, Writer().string("limits@openssh.com").string("1"));
    reply(201, 9, Writer().u64(1 << 18).u64(1 << 17).u64(1 << 17).u64(10));
    reply(102, 4, Writer().string("handle"));
    reply(104, 10, Writer().u32(1).string("name").string("long").raw(attributes.bytes()));
    reply(101, 11, Writer().u32(1));
    reply(103, 5, Writer().string("bytes"));
    reply(105, 6, attributes);
    reply(104, 7, Writer().u32(1).string("/home"));
    reply(101, 8, Writer().u32(0));
    return out.bytes();
}

/// The input is all that a client says at a ControlPath.
void mux_messages(std::string_view input) {
    namespace mux = client::mux;
    std::array<int, 2> ends{};
    expect(::socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()) == 0, "a socket pair can be made");
    const proto::Fd socket(ends[0]);
    expect(::write(proto::Fd(ends[1]).get(), input.data(), input.size()) == std::ssize(input),
           "the input fits");
    if (const auto claim = mux::read_hello(mux::receive(socket.get()).value_or(""))) {
        static_cast<void>(proto::decode<mux::Claim>(*claim).target.route_key());
    }
    while (const auto message = mux::receive(socket.get())) {
        proto::Reader in(*message);
        if (in.u32() == mux::new_session) {
            in.u32();
            const proto::Run run = mux::read_session(in).run;
            expect(proto::contains(*message, run.command) && run.kind <= proto::Run::Kind::subsystem,
                   "a request is for a session, with the client's own command");
        }
    }
}

proto::Strings mux_seeds() {
    namespace mux = client::mux;
    const Writer hello = Writer().u32(mux::hello).u32(4);
    Writer session = Writer().u32(mux::new_session).u32(1).string("").u32(1).u32(0).u32(0).u32(0).u32('~');
    session.string("xterm").string("uptime").string("LANG=C");
    return {Writer().string(hello.bytes()).string(session.bytes()).bytes(),
            Writer()
                .string(Writer(hello).string(mux::extension()).string(proto::encode(mux::Claim())).bytes())
                .bytes()};
}

} // namespace

std::vector<Target> transport_targets() {
    broker::start_libssh2();
    return {{"handshake",
             handshake,
             {FakeServer().greeting(), FakeServer().greeting() + FakeServer::sample_reply()}},
            {"packets", packets, packet_seeds()},
            {"key_file", key_file, key_file_seeds()},
            {"sftp_replies", sftp_replies, {sftp_seed()}},
            {"mux", mux_messages, mux_seeds()}};
}

} // namespace fuzz
