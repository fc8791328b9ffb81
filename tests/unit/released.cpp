#include "broker/crypto/crypto.hpp"
#include "broker/hostkeys/known_hosts.hpp"
#include "broker/settings/settings.hpp"
#include "proto/base/file.hpp"
#include "proto/messages.hpp"
#include "proto/status.hpp"
#include "tests/unit/support.hpp"

/// What the first release wrote, read and sent. The samples never change.
namespace {

std::string sample(const std::string& name) {
    return proto::read_file(BROKER_SAMPLES "/v1/" + name, 1 << 20).value().contents;
}

/// The message of that type in a recorded exchange. Fields may since have been added, but only at the end.
template <class Message>
Message recorded(const std::string& exchange) {
    for (const auto& line : proto::split(sample("frames.txt"), "\n")) {
        const std::string bytes = line.starts_with(exchange + ' ')
                                      ? broker::from_base64(line.substr(exchange.size() + 1)).value()
                                      : "";
        if (const auto frame = proto::peek_frame(bytes); frame && frame->type == Message::type) {
            return proto::decode<Message>(frame->payload);
        }
    }
    throw std::logic_error("no such frame in " + exchange);
}

} // namespace

TEST_CASE("version 1 of broker.toml opens whole") {
    const auto settings = broker::Settings::parse(sample("broker.toml"), "broker.toml");
    const auto db = settings.for_names({"db.example.org"});
    CHECK(db.password_command == "pass show ssh/$BROKER_HOST");
    CHECK((db.max_connections == 2 && db.compression));
    CHECK((db.idle_timeout == 2h && db.max_age == 24h && db.exit_grace == 5s));
    CHECK(settings.for_names({"db-test.example.org"}).idle_timeout == 30min);
    CHECK(settings.exit_after() == 90s);
    const auto rule = settings.rules_from({.name = "db.example.org"}).at(0);
    CHECK((rule.sudo && rule.to.at(1).text() == "deploy@192.0.2.7:2222"));
}

TEST_CASE("version 1 of our known_hosts lines is found, and is what we still write") {
    const std::string text = sample("known_hosts");
    broker::KnownHosts hosts("file");
    hosts.update(text);
    const std::string key = hosts.find("db.example.org").at(0).key;
    CHECK(hosts.find("hashed.example.org").at(0).key == key);
    CHECK(hosts.find("[127.0.0.2]:59341").at(0).key == key);
    CHECK(text.starts_with(broker::known_hosts_line("db.example.org", key, broker::NameStyle::plain)));
}

TEST_CASE("version 1 of each request is understood") {
    CHECK(recorded<proto::Hello>("run").version == 1);
    const auto run = recorded<proto::Run>("run");
    CHECK((run.command == "uptime" && run.target.describe() == "deploy@127.0.0.1:1"));
    CHECK(run.target.host.identity.key_files == Strings{"/keys/id"});
    CHECK(run.target.host.trust.strictness == proto::Strictness::ask);
    CHECK(run.forwards.list.at(0).listen.port == 8080);
    const auto copy = recorded<proto::Run>("delivery");
    CHECK(copy.command == cat(proto::RemoteCopy::command_prefix, " -a -- out/ target:."));
    CHECK(copy.remote_copy.value().path == "/srv/");
    CHECK(recorded<proto::Login>("login").hold == 8h);
    CHECK(recorded<proto::Logout>("logout").hosts.empty());
}

TEST_CASE("version 1 of each answer is understood") {
    CHECK(recorded<proto::Welcome>("session").release == "0.1.0");
    CHECK(recorded<proto::Started>("session").server_version.starts_with("SSH-2.0-OpenSSH"));
    CHECK(recorded<proto::Exited>("session").status == 7);
    CHECK(recorded<proto::LoggedOut>("logged_out").routes == 1);
    CHECK(recorded<proto::Failed>("failed").cause == proto::Cause::unreachable);
    const auto connection = recorded<proto::Status>("status").connections.at(0);
    CHECK((connection.state == "ready" && connection.auth == "publickey" && connection.logins_saved == 1));
}
