#include "broker/crypto/crypto.hpp"
#include "broker/hostkeys/known_hosts.hpp"
#include "broker/pool/saved_route.hpp"
#include "broker/settings/settings.hpp"
#include "proto/base/file.hpp"
#include "proto/lasting.hpp"
#include "tests/unit/support.hpp"

/// What earlier releases stored and sent. The samples never change.
namespace {

std::string sample(const std::string& name) {
    return proto::read_file(BROKER_SAMPLES "/v1/" + name, 1 << 20).value().contents;
}

/// The frames that 0.1.0 sent in an exchange.
Strings recorded(const std::string& exchange) {
    Strings frames;
    for (const auto& line : proto::split(sample("frames.txt"), "\n")) {
        if (line.starts_with(exchange + ' ')) {
            frames.push_back(broker::from_base64(line.substr(exchange.size() + 1)).value());
        }
    }
    return frames;
}

template <class Message>
Message read_as(const std::string& bytes, proto::Missing missing = proto::Missing::is_malformed) {
    const proto::Frame frame = proto::peek_frame(bytes).value();
    REQUIRE(frame.type == Message::type);
    return proto::decode<Message>(frame.payload, missing);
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

TEST_CASE("version 1 of the logins that a daemon hands to its successor opens whole") {
    const Strings frames = recorded("succession");
    const auto saved = read_as<broker::SavedRoute>(frames.at(0), proto::Missing::keeps_default);
    CHECK(saved.target.describe().starts_with("root@127.0.0."));
    CHECK(saved.target.host.trust.strictness == proto::Strictness::yes);
    CHECK(proto::has(saved.names, "db"));
    CHECK((saved.term.hold == 8h && saved.term.deadline - saved.term.began > 23h));
    CHECK((saved.trusted_key.value().was_listed && saved.was_connected));
    CHECK(saved.purposes.size() == 1);
    CHECK(proto::peek_frame(frames.at(1)).value().type == proto::FrameType::secret);
}

TEST_CASE("version 1 of the greeting, stop and restart is understood") {
    CHECK(read_as<proto::Hello>(recorded("stop").at(0)).version == 1);
    CHECK(read_as<proto::Stop>(recorded("stop").at(1)).force);
    CHECK(read_as<proto::Welcome>(recorded("restarted").at(0)).release == "0.1.0");
    const auto restarted = read_as<proto::Restarted>(recorded("restarted").at(1));
    CHECK((restarted.logins == 1 && restarted.connected.size() == 1 && restarted.lost.empty()));
}
