#include "tests/fuzz/targets.hpp"

#include "broker/auth/agent_reply.hpp"
#include "broker/crypto/crypto.hpp"
#include "broker/delegation/rsync/rsync_command.hpp"
#include "broker/delegation/rsync/ssh_call.hpp"
#include "broker/delegation/transport/helper_messages.hpp"
#include "broker/delegation/transport/shim_request.hpp"
#include "broker/forward/socks.hpp"
#include "broker/hostkeys/known_hosts.hpp"
#include "broker/hostkeys/public_key.hpp"
#include "broker/settings/settings.hpp"
#include "broker/ssh/multiplexer.hpp"
#include "client/config/reader.hpp"
#include "client/status/render.hpp"

#include <span>

namespace fuzz {
namespace {

using namespace std::literals;
using broker::Message;
using proto::cat;
using proto::Strings;
using proto::Writer;

bool is_printable(std::string_view text, std::string_view kept = "") {
    return proto::printable(text, kept) == text && std::ranges::none_of(text, [&](char letter) {
               return ((letter >= 0 && letter < ' ') || letter == '\x7f') && !proto::has(kept, letter);
           });
}

template <class T>
void round_trip(const proto::Frame& frame) {
    if (frame.type == T::type) {
        const std::string once = proto::encode(proto::decode<T>(frame.payload));
        expect(surely([&] { return proto::encode(proto::decode<T>(once)); }) == once,
               "a decoded message survives a round trip");
    }
}

template <class... Messages>
void round_trip_any(const proto::Frame& frame) {
    (round_trip<Messages>(frame), ...);
}

void frames(std::string_view input) {
    using namespace proto;
    while (const auto frame = peek_frame(input)) {
        expect(input.starts_with(cat(frame_header(frame->type, frame->payload.size()), frame->payload)),
               "a frame is its header and its payload");
        expect(!peek_frame(input.substr(0, frame->size() - 1)), "part of a frame is not a frame");
        round_trip_any<Hello, Welcome, Run, Login, Control, Logout, StatusQuery, Stop, Fallback, Refused,
                       RelayPrompt, Consumed, WindowSize, Answer, Resolved, Notice, Prompt, Resolve, Started,
                       Credit, Exited, LoggedIn, Failed, Status>(*frame);
        if (frame->type == FrameType::status) {
            const std::string page = client::render_text(decode<Status>(frame->payload), {});
            expect(is_printable(page, "\n"), "status is printable");
            expect(std::ranges::all_of(split(page, "\n"), [](const auto& line) { return line.size() <= 80; }),
                   "status fits in 80 columns");
        }
        input.remove_prefix(frame->size());
    }
}

Strings frame_seeds() {
    using namespace proto;
    const Host host{.name = "db", .endpoint = {"deploy", "db.example.org"}, .identity = {{"/keys/id"}}};
    const proto::Target target{host, {host}, true, {"PATH=/bin"}, "/"};
    const Run run{.target = target,
                  .command = "uptime",
                  .terminal = Terminal{"xterm", {80, 24}},
                  .forwards = {{Forward{}}},
                  .remote_copy = RemoteCopy{target, "/srv"}};
    const ConnectionStatus held{.address = {"deploy", "db", 22},
                                .state = "ready",
                                .auth = "password",
                                .channels = {{"command", 7, cat(std::string(75, 'x'), "größer")}}};
    return {to_frame(Hello{}) + to_frame(run),
            to_frame(Control{.target = target}) + to_frame(Logout{{{"", "db"}}}),
            to_frame(Prompt{.text = "Code: "}) + to_frame(Resolved{target}) + to_frame(LoggedIn{"text"}),
            to_frame(Status{
                .connections = {held}, .transfers = {{"a", "b"}}, .failures = {{"db", 7, 1s, "lost"}}})};
}

/// A form feed separates the main file from the one that every Include finds.
void ssh_config(std::string_view input) {
    const auto main_file = input.substr(0, input.find('\f'));
    const client::ConfigReader::World world{
        [&](const std::string& path, bool) {
            return std::string(path == "main" ? main_file : input.substr(main_file.size()));
        },
        [](const std::string&) { return Strings{"included"}; },
        [](const std::string& command) { return command.size() % 2 == 0; }};
    const client::LocalUser user{"me", "/home/me"};
    client::Options options;
    options.add("Compression", "yes");
    // Most mutations misspell a keyword, and finding the nearest one would take nearly all of the time.
    if (input.size() % 16 != 0) {
        options.add("IgnoreUnknown", "*");
    }
    try {
        client::ConfigReader(options, user, {"db", "db"}, world).read_file("main", {}, false);
    } catch (const proto::Failure& failure) {
        const std::string_view text = failure.what();
        expect(text.starts_with("main ") || text.starts_with("included "), "an error names its file");
        throw;
    }
    expect(options.on("Compression"), "a file never overrides the command line");
    expect(options.number("Port") >= 1 && options.number("Port") <= UINT16_MAX, "the port is in range");
    expect(options.unless_none("ProxyJump").empty() || !options.is_set("ProxyCommand"),
           "only one kind of proxy counts");
    expect(proto::has(Strings{"yes", "no", "ask", "accept-new"}, options.text("StrictHostKeyChecking")),
           "a choice has its plainest spelling");
}

void known_hosts(std::string_view input) {
    std::vector<std::string_view> lines;
    for (proto::Lines reader(input, "file"); const auto line = reader.next();) {
        lines.push_back(*line);
    }
    broker::KnownHosts whole("file");
    whole.update(std::string(input));
    broker::KnownHosts grown("file");
    grown.update(std::string(input.substr(0, input.rfind('\n', input.size() / 2) + 1)));
    grown.find("db");
    grown.update(std::string(input));
    expect(std::ranges::equal(whole.find("db"), grown.find("db"), {}, &broker::KnownHost::where,
                              &broker::KnownHost::where),
           "a file that grew reads like one that was whole");
    for (const auto& entry : whole.find("db")) {
        const auto line = lines.at(std::stoul(entry.where.substr("file:"sv.size())) - 1);
        const auto words = proto::split(line, " \t");
        const std::size_t first = entry.marker == broker::KnownHost::Marker::none ? 0 : 1;
        expect(words.at(0).starts_with('@') == (first == 1), "a marker is never dropped");
        expect(broker::from_base64(words.at(first + 2)) == entry.key, "the key is on the line that is named");
        const std::string type = broker::key_type_for(surely([&] { return broker::key_type(entry.key); }));
        const std::string given = broker::key_type_for(proto::lower(words.at(first + 1)));
        expect(given == type || (type.starts_with("sk-") && given == "webauthn-" + type),
               "the key has the type that the line gives");
    }
}

std::string sample_key() {
    return Writer().string("ssh-ed25519").string(std::string(32, 'k')).bytes();
}

Strings known_hosts_seeds() {
    const std::string key = cat(" ssh-ed25519 ", broker::to_base64(sample_key()), '\n');
    const std::string salt(20, 's');
    return {cat("# comment\nweb,db", key, "@revoked *", key, "@cert-authority d?,!web", key),
            cat("|1|", broker::to_base64(salt), '|', broker::to_base64(broker::hmac_sha1(salt, "db")), key)};
}

void agent_reply(std::string_view input) {
    if (input.starts_with('\x0e')) {
        expect(input.substr(1).starts_with(Writer().string(broker::parse_agent_signature(input)).bytes()),
               "the signature is the reply's first string");
        return;
    }
    const Strings keys = broker::parse_agent_keys(input);
    expect(proto::Reader(input.substr(1)).u32() == keys.size(), "every key is listed");
    for (const auto& key : keys) {
        expect(proto::contains(input, Writer().string(key).bytes()), "a key is a string of the reply");
        const std::string plain = broker::plain_key(key);
        expect(plain == key || broker::key_type(key).ends_with(broker::certificate_suffix),
               "only a certificate has a key inside");
        expect(broker::rsa_bits(plain).value_or(0) <= 8 * key.size(), "a modulus fits in its key");
    }
}

Strings agent_seeds() {
    const std::string certificate = Writer()
                                        .string("ssh-rsa-cert-v01@openssh.com")
                                        .string("nonce")
                                        .string("\3")
                                        .string("modulus")
                                        .bytes();
    return {Writer().u8(12).u32(2).string(sample_key()).string("one").string(certificate).string("").bytes(),
            Writer().u8(14).string("signature").bytes()};
}

void helper_message(std::string_view input) {
    using broker::HelperMessage;
    const auto piece = broker::CopyPiece::peek(input);
    expect(!piece || input.starts_with(piece->header() + std::string(piece->bytes)),
           "a piece reads as it was written");
    std::string_view rest = piece ? piece->bytes : "";
    while (const auto message = HelperMessage::peek(rest)) {
        expect(message->size() <= rest.size(), "a message lies within its input");
        rest.remove_prefix(message->size());
        if (message->kind == HelperMessage::Kind::offer) {
            const auto offer = broker::LinkOffer::parse(message->payload, {});
            expect(offer.port >= 1024 && offer.hosts.size() <= broker::LinkOffer::max_hosts,
                   "an offer keeps to its limits");
            expect(std::ranges::none_of(offer.hosts,
                                        [](const std::string& host) {
                                            return host.starts_with("127.") || host.starts_with("169.254.") ||
                                                   host.starts_with("::");
                                        }),
                   "no host is sent to itself, or to a metadata service");
        }
        expect(proto::join(broker::split_at_nuls(message->payload), "\0"sv) == message->payload,
               "words join up again");
    }
}

std::string helper_seed() {
    using broker::HelperMessage;
    const std::string offer = "40000 10.0.0.7 127.0.0.1 169.254.169.254 ::ffff:127.0.0.1 fe80::1 fd09::2";
    const std::string message = HelperMessage::header(HelperMessage::Kind::offer, offer.size()) + offer;
    return broker::CopyPiece{1, message}.header() + message;
}

void shim_request(std::string_view input) {
    for (std::string_view before = input; const auto taken = broker::ShimRequest::take(input);
         before = input) {
        const auto bytes = before.substr(0, before.size() - input.size());
        expect(!taken->id.empty() && taken->id.find_first_not_of("0123456789") == std::string::npos,
               "an id is only digits");
        expect(bytes.starts_with(cat(taken->id, '\0')) &&
                   bytes.ends_with(cat(proto::join(taken->arguments, "\0"sv), '\0')) &&
                   std::ranges::count(bytes, '\0') == std::ssize(taken->arguments) + 3,
               "a request takes its own fields and no more");
        auto partial = bytes.substr(0, bytes.size() - 1);
        expect(!surely([&] { return broker::ShimRequest::take(partial); }),
               "part of a request waits for the rest");
    }
}

void ssh_call(std::string_view input) {
    const Strings arguments = proto::split(input, "\n");
    const auto [address, command] = broker::SshCall::parse(arguments);
    expect(!address.host.empty() && address.host[0] != '-' && address.host == proto::lower(address.host),
           "the host is a name in lower case");
    expect(is_printable(address.text()) && address.text().find_first_of(" /;&|`'\"*?") == std::string::npos,
           "the address holds no path, pattern or shell operator");
    expect(proto::join(arguments, " ").ends_with(command), "the command is the last of the arguments");
}

/// Whether sh would find only words here: every operator is quoted, and `$` begins only a quoted variable.
bool is_only_words(std::string_view command) {
    for (std::size_t at = 0; at < command.size(); ++at) {
        if (command[at] == '\\') {
            ++at;
        } else if (command[at] == '\'') {
            at = command.find('\'', at + 1);
        } else if (command.substr(at).starts_with("\"$")) {
            const auto end = command.find('"', at + 1);
            at = proto::is_made_of(command.substr(at + 2, end - at - 2), "_") ? end : command.size();
        } else if (proto::has(";&|<>()`$\"\n\0"sv, command[at]) || command.substr(at).starts_with(" #")) {
            return false;
        }
        if (at >= command.size()) {
            return false;
        }
    }
    return true;
}

void rsync_command(std::string_view input) {
    const auto parsed = broker::RsyncCommand::parse(input);
    const std::string command = parsed.rebuild();
    expect(is_only_words(command), "the command is only words");
    const auto asked = broker::split_shell_words(input);
    const auto rebuilt = surely([&] { return broker::split_shell_words(command); });
    auto word = std::ranges::find(rebuilt, "--server", &broker::ShellWord::text);
    expect(word != rebuilt.begin() && word != rebuilt.end() && (word - 1)->text.ends_with("rsync"),
           "the program is rsync's server");
    const Strings takes_path{"--backup-dir", "--compare-dest", "--copy-dest", "--files-from",
                             "--link-dest",  "--partial-dir",  "--suffix",    "--temp-dir"};
    bool options_ended = false;
    for (; word->text != "."; word += proto::has(takes_path, word->text) ? 2 : 1) {
        const std::string name =
            word->text.substr(0, word->text.find_first_of(word->text.starts_with("--") ? "=" : "eB@"));
        expect(name.starts_with("--")
                   ? !proto::has(Strings{"--daemon", "--config", "--log-file", "--rsh"}, name)
                   : name.starts_with('-') && name.find_first_of("sMT") == std::string::npos,
               "no forbidden option passes");
        options_ended = word->text == "--";
    }
    auto original = asked.end() - (rebuilt.end() - word);
    for (; word != rebuilt.end(); ++word, ++original) {
        expect(word->may_multiply == original->may_multiply && word->has_variable == original->has_variable,
               "a path expands as it did");
        expect(word->has_variable || word->text == original->text || word->text == "./" + original->text,
               "a path keeps its meaning");
        expect(options_ended || (!word->starts_with_expansion && !word->text.starts_with('-')),
               "a path is never an option");
    }
}

void settings(std::string_view input) {
    const proto::Host host{.name = "db", .endpoint = {.host = "db.example.org"}};
    try {
        const auto parsed = broker::Settings::parse(input, "file");
        const auto chosen = parsed.for_names({host.name, host.endpoint.host});
        expect(chosen.max_connections >= 1 && chosen.max_connections <= 1024 && chosen.idle_timeout >= 0s,
               "settings are in range");
        for (const auto& rule : parsed.rules_from(host)) {
            expect(!rule.to.empty() && std::ranges::none_of(rule.to,
                                                            [](const proto::Address& to) {
                                                                return to.host.empty() || to.host[0] == '-' ||
                                                                       proto::contains(to.host, " ");
                                                            }),
                   "a rule names hosts");
        }
    } catch (const proto::Failure& failure) {
        expect(std::string_view(failure.what()).starts_with("file "), "an error names the file");
        throw;
    }
}

/// The replies and the destination, when the input arrives `stride` bytes at a time.
std::string socks_dialogue(std::string_view input, std::size_t stride) {
    broker::SocksOpening opening;
    std::string transcript;
    for (std::size_t start = 0, end = 0; true;) {
        const auto step = opening.feed(input.substr(start, end - start));
        expect(step.consumed <= end - start, "no more is consumed than was given");
        start += step.consumed;
        transcript += step.reply;
        if (step.destination) {
            return cat(transcript, step.destination->text(), " after ", start);
        }
        if (step.consumed == 0 && end == input.size()) {
            return transcript;
        }
        end = std::min(input.size(), end + (step.consumed == 0 ? stride : 0));
    }
}

void socks(std::string_view input) {
    input = input.substr(0, 1000);
    const std::string whole = socks_dialogue(input, input.size());
    expect(surely([&] { return socks_dialogue(input, 1 + input.size() / 16); }) == whole,
           "the outcome does not depend on how the input is cut");
}

/// Checks what is sent in answer. Sessions and one forward are open, and their readers take everything.
struct CheckingWire : broker::Wire {
    void send(std::string_view head, std::string_view body) override {
        expect(!head.empty() && head[0] >= 80 && head[0] <= 100, "only the connection protocol is spoken");
        expect(body.size() <= 32 << 10, "packets stay small");
    }
    [[nodiscard]] bool congested() const override { return false; }
};

/// The input is a row of SSH strings, each a message.
void multiplexer(std::string_view input) {
    CheckingWire wire;
    int answers = 0;
    std::vector<broker::ChannelHandle> channels;
    broker::Multiplexer multiplexer(wire);
    const auto acceptor = std::make_shared<broker::Multiplexer::Acceptor>(broker::Multiplexer::Acceptor{
        "forwarded-tcpip", {"localhost", 80}, [&](broker::ChannelHandle offered) {
            channels.emplace_back(std::move(offered))->accept();
        }});
    multiplexer.listen(acceptor);
    channels.push_back(multiplexer.open("session"));
    channels.push_back(multiplexer.open("session"));
    multiplexer.open("session"); // abandoned at once
    multiplexer.request("keepalive", {}, [&](auto) { ++answers; });
    for (proto::Reader in(input); !in.done();) {
        multiplexer.receive(in.string());
        for (const auto& channel : channels) {
            channel->consumed(channel->output().size());
            channel->output().clear();
            channel->request("exec", {});
            expect(channel->write("input") == 0 || channel->state() == broker::Channel::State::open,
                   "only an open channel sends");
            expect(is_printable(channel->error() + channel->exit_signal()),
                   "the server's words are printable");
        }
        expect(multiplexer.open_sessions() <= 3, "the server cannot make sessions");
    }
    multiplexer.abort("lost");
    expect(answers == 1, "a request is answered exactly once");
    expect(std::ranges::all_of(channels, [](const auto& channel) { return channel->gone(); }),
           "a lost connection ends every channel");
}

Strings multiplexer_seeds() {
    using broker::begin;
    const auto row = [](std::initializer_list<Writer> messages) {
        Writer out;
        for (const Writer& message : messages) {
            out.string(message.bytes());
        }
        return out.bytes();
    };
    const auto confirm = [](std::uint32_t id) {
        return begin(Message::channel_open_confirmation).u32(id).u32(9).u32(12).u32(4);
    };
    return {
        row({confirm(0), begin(Message::channel_success).u32(0),
             begin(Message::channel_data).u32(0).string("out"),
             begin(Message::channel_extended_data).u32(0).u32(1).string("err"),
             begin(Message::channel_window_adjust).u32(0).u32(100),
             begin(Message::channel_request).u32(0).string("exit-signal").boolean(true).string("TERM"),
             begin(Message::channel_eof).u32(0), begin(Message::channel_close).u32(0)}),
        row({begin(Message::channel_open_failure).u32(1).u32(4).string("full"), confirm(2),
             begin(Message::request_success), begin(Message::global_request).string("hostkeys").boolean(true),
             begin(Message::channel_open)
                 .string("forwarded-tcpip")
                 .u32(5)
                 .u32(9)
                 .u32(9)
                 .string("localhost")
                 .u32(80),
             begin(Message::channel_data).u32(3).string("GET")})};
}

} // namespace

bool Target::accepts(std::string_view input) const {
    try {
        function(input);
        return true;
    } catch (const proto::Failure&) {
        return false;
    }
}

std::vector<Target> targets() {
    std::vector<Target> all{
        {"frames", frames, frame_seeds()},
        {"ssh_config",
         ssh_config,
         {"Host d? !web\n Port=2222\n HostName %h.example.org\n User \"a.b\"\n ProxyJump j\nInclude more\n"
          "\fMatch host *.org exec \"t %h %r\" !user x\n ProxyCommand nc %h %p\n StrictHostKeyChecking off\n",
          "IgnoreUnknown Use*\nUseKeychain yes\nLocalForward [::1]:80 h:80\nCiphers +3des-cbc\nSendEnv A* "
          "-AB\n"
          "SetEnv A=b\nConnectTimeout 1m5s\nMatch final all\n DynamicForward 1080 # why\n"}},
        {"known_hosts", known_hosts, known_hosts_seeds()},
        {"agent_reply", agent_reply, agent_seeds()},
        {"helper_message", helper_message, {helper_seed()}},
        {"shim_request",
         shim_request,
         {proto::join({"12", "call", "2", "db", "rsync", "13", "ack", "0", ""}, "\0"sv)}},
        {"ssh_call",
         ssh_call,
         {"-l\ndeploy\n-oPort=2222\n-4\n--\nDB\nrsync\n--server", "-p22\nme@[::1]\ntrue"}},
        {"rsync_command",
         rsync_command,
         {R"(rsync --server -logDtpre.iLsfxC --delete --timeout=5 --suffix \~ . /srv/a\ b\;c)",
          R"(sudo -u deploy /usr/bin/rsync --server --sender -vB700e.s . ~me/*.txt it\'s -x [ab]\!)",
          R"(rsync --server -b --backup-dir ~/bak --temp-dir $TMPDIR . "${HOME}/a b" {x,'y z'}{1..3})"}},
        {"settings",
         settings,
         {"idle_timeout = \"1h\"\n[[host]]\nmatch = [\"db*\", \"!web\"]\nmax_connections = 4\ncompression = "
          "true\n",
          "exit_after = 5\n[[delegate]]\nfrom = 'db'\nto = [\"pve*\", \"me@[::1]:22\"]\nsudo = true\n"}},
        {"socks",
         socks,
         {"\5\1\0\5\1\0\3\2db\0P"s, "\5\2\2\0\5\1\0\1\177\0\0\1\0P"s, "\4\1\0P\0\0\0\1me\0db\0"s}},
        {"multiplexer", multiplexer, multiplexer_seeds()},
    };
    std::ranges::move(transport_targets(), std::back_inserter(all));
    std::ranges::move(trust_targets(), std::back_inserter(all));
    return all;
}

} // namespace fuzz
