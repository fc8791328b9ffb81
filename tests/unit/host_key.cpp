#include "broker/hostkeys/host_key.hpp"

#include "broker/crypto/crypto.hpp"
#include "broker/hostkeys/key_update.hpp"
#include "broker/hostkeys/public_key.hpp"
#include "proto/base/bytes.hpp"
#include "proto/base/file.hpp"
#include "tests/unit/support.hpp"

#include <filesystem>
#include <fstream>

using namespace broker;
using proto::Strictness;

namespace {

std::string ed25519(char filler) {
    return proto::Writer().string("ssh-ed25519").string(std::string(32, filler)).bytes();
}

std::string rsa(std::size_t bits) {
    return proto::Writer()
        .string("ssh-rsa")
        .string("\3")
        .string('\0' + std::string(bits / 8, '\xff'))
        .bytes();
}

const std::string key = ed25519('a');
const std::string other_key = ed25519('b');

std::string line(std::string_view names, const std::string& blob = key) {
    return cat(names, ' ', key_type(blob), ' ', to_base64(blob), '\n');
}

std::vector<KnownHost> find_known_hosts(const std::string& contents, const std::string& path,
                                        const std::string& name) {
    KnownHosts hosts(path);
    hosts.update(contents);
    return hosts.find(name);
}

struct Files {
    Files() { std::filesystem::create_directory(folder); }
    ~Files() { std::filesystem::remove_all(folder); }

    HostKeyCheck check() { return {host, cache}; }

    HostKeyAction action(const std::string& contents, Strictness strictness = Strictness::yes) {
        std::ofstream(user_file) << contents;
        host.trust.strictness = strictness;
        return check().judge(key, "192.0.2.7").action;
    }

    KnownHostsCache cache;
    const std::string folder =
        std::filesystem::temp_directory_path() / ("known-" + proto::hex(random_bytes(8)));
    const std::string user_file = folder + "/user";
    proto::Host host{.endpoint = {.host = "db"}, .trust = {{user_file}, {folder + "/global"}}};
};

} // namespace

TEST_CASE("known_hosts gives the lines for a host, and skips those that make no sense") {
    const std::string contents = line("#db") + line("web,DB") + line("d*,!db") + line("@unknown db") +
                                 "db ssh-ed25519 !!!!\n" + cat("db ssh-rsa ", to_base64(key), '\n') +
                                 line("[db]:2222") + line("@revoked d?", other_key);
    const auto found = find_known_hosts(contents, "file", "db");
    REQUIRE(found.size() == 2);
    CHECK(found[0].where == "file:2");
    CHECK(found[0].key == key);
    CHECK(found[1].where == "file:8");
    CHECK(found[1].marker == KnownHost::Marker::revoked);
}

TEST_CASE("a name that ssh-keygen has hashed is found") {
    const std::string contents = line("|1|tOQyw0ZSUC34YEkLMUqf6HDIIUE=|rWcCLqVRBGxbXEDLlQbeZY/GjT0=");
    CHECK(find_known_hosts(contents, "file", "db").size() == 1);
    CHECK(find_known_hosts(contents, "file", "web").empty());
}

TEST_CASE("the index follows a file that grows, and one that is rewritten") {
    KnownHosts hosts("file");
    const std::string hashed = known_hosts_line("db", key, NameStyle::hashed);
    hosts.update(line("web") + hashed);
    CHECK(hosts.find("db").size() == 1);
    hosts.update(line("web") + hashed + hashed + line("@revoked d*") + line("a,b,c,db"));
    REQUIRE(hosts.find("db").size() == 4);
    CHECK(hosts.find("db").back().where == "file:5");
    const std::string unfinished = line("db").substr(0, 40);
    hosts.update(unfinished);
    CHECK(hosts.find("db").empty());
    hosts.append(line("db").substr(unfinished.size()));
    CHECK(hosts.find("db").size() == 1);
}

TEST_CASE_FIXTURE(Files, "each level of strictness has its answer to a known, unknown or changed key") {
    for (const auto& [strictness, unknown, changed] :
         {std::tuple(Strictness::yes, HostKeyAction::refuse, HostKeyAction::refuse),
          std::tuple(Strictness::ask, HostKeyAction::ask, HostKeyAction::refuse),
          std::tuple(Strictness::accept_new, HostKeyAction::accept_and_record, HostKeyAction::refuse),
          std::tuple(Strictness::no, HostKeyAction::accept_and_record, HostKeyAction::accept_with_suspicion),
          std::tuple(static_cast<Strictness>(9), HostKeyAction::refuse, HostKeyAction::refuse)}) {
        CHECK(action(line("db", other_key) + line("db") + line("db", other_key), strictness) ==
              HostKeyAction::accept);
        CHECK(action(line("web"), strictness) == unknown);
        CHECK(action(line("db", other_key), strictness) == changed);
        CHECK(action(line("db", rsa(2048)), strictness) == changed);
        CHECK(action(line("db") + line("@revoked *"), strictness) == HostKeyAction::refuse);
    }
}

TEST_CASE_FIXTURE(Files, "a line without the port vouches for a host, but never against it") {
    host.endpoint.port = 2222;
    CHECK(action(line("db")) == HostKeyAction::accept);
    CHECK(action(line("db", other_key), Strictness::ask) == HostKeyAction::ask);
    CHECK(action(line("db") + line("[db]:2222", other_key)) == HostKeyAction::refuse);
}

TEST_CASE_FIXTURE(Files, "HostKeyAlias stands for both the name and the port") {
    host.endpoint = {.host = "db", .port = 2222, .host_key_alias = "alias"};
    CHECK(action(line("alias")) == HostKeyAction::accept);
    CHECK(action(line("db,[db]:2222")) == HostKeyAction::refuse);
}

TEST_CASE_FIXTURE(Files, "CheckHostIP refuses another key under the address") {
    CHECK(action(line("db") + line("192.0.2.7", other_key)) == HostKeyAction::accept);
    host.trust.check_address = true;
    CHECK(action(line("db") + line("192.0.2.7", other_key)) == HostKeyAction::refuse);
    CHECK(action(line("db") + line("192.0.2.7", other_key), Strictness::ask) == HostKeyAction::ask);
    CHECK(action(line("db") + line("192.0.2.7", other_key), Strictness::no) == HostKeyAction::accept);
}

TEST_CASE_FIXTURE(Files, "CheckHostIP adds the address of a known host, and only that") {
    host.trust.check_address = true;
    CHECK(action(line("db")) == HostKeyAction::accept_and_record);
    CHECK(check().record(key, "192.0.2.7") == "192.0.2.7");
    CHECK(proto::read_file(user_file, 1000).value().contents == line("db") + line("192.0.2.7"));
}

TEST_CASE_FIXTURE(Files, "a certificate authority's own key does not pass as a host's") {
    CHECK(action(line("@cert-authority *")) == HostKeyAction::refuse);
}

TEST_CASE_FIXTURE(Files, "a key from the global file is known, but not as the user's own") {
    std::ofstream(folder + "/global") << line("db");
    CHECK(action("") == HostKeyAction::accept);
    CHECK_FALSE(check().judge(key, "").in_user_file);
}

TEST_CASE_FIXTURE(Files, "a small RSA key is refused, even if known") {
    std::ofstream(user_file) << line("db", rsa(1016)) << line("db", rsa(1024));
    CHECK(check().judge(rsa(1016), "").action == HostKeyAction::refuse);
    CHECK(check().judge(rsa(1024), "").action == HostKeyAction::accept);
}

TEST_CASE_FIXTURE(Files, "known types of key go first, unless the user chose the order") {
    std::ofstream(user_file) << line("db", rsa(2048));
    host.algorithms.host_keys = {"ssh-ed25519", "rsa-sha2-512"};
    CHECK(check().ordered_algorithms() == Strings{"rsa-sha2-512", "ssh-ed25519"});
    host.algorithms.host_key_order_is_chosen = true;
    CHECK(check().ordered_algorithms() == host.algorithms.host_keys);
}

TEST_CASE_FIXTURE(Files, "a recorded key gets a line of its own, and is known from then on") {
    std::ofstream(user_file) << "# no line end";
    SUBCASE("plain") {
        host.trust.hash_names = false;
    }
    SUBCASE("hashed") {
        host.trust.hash_names = true;
    }
    check().record(key, "");
    CHECK(proto::read_file(user_file, 999)
              .value()
              .contents.starts_with(host.trust.hash_names ? "# no line end\n|1|" : "# no line end\ndb "));
    CHECK(check().judge(key, "").in_user_file);
}

TEST_CASE_FIXTURE(Files, "a name that would vouch for other hosts is never recorded") {
    for (const std::string name : {"*", "db,web", "db\nweb", "@revoked"}) {
        CHECK_FAILS(known_hosts_line(name, key, NameStyle::plain), "cannot stand in known_hosts");
    }
}

TEST_CASE_FIXTURE(Files,
                  "an RSA key that is proved with SHA-1 is dropped in silence, and the update goes on") {
    std::ofstream(user_file) << line("db") + line("db", other_key);
    host.algorithms.host_keys = {"ssh-ed25519", "rsa-sha2-512"};
    const std::string name = "db";
    KeyUpdate update(host, name, proto::Writer().string(key).string(rsa(2048)).string("junk").bytes(), cache);
    REQUIRE(update.new_keys() == Strings{rsa(2048)});
    const std::string proof =
        proto::Writer().string(proto::Writer().string("ssh-rsa").string("x").bytes()).bytes();
    CHECK_FAILS(update.check_proof(proof, "session", "rsa-sha2-512"), "bad signature");
    update.check_proof(proof, "session", "ssh-ed25519");
    CHECK((update.new_keys().empty() && update.old_keys() == Strings{other_key}));
}

TEST_CASE("a key's type may be given as that of its own signatures, and no other") {
    const auto reads = [](std::string_view given, std::string_view type) {
        return broker::parse_public_key(given, broker::to_base64(proto::Writer().string(type).bytes()))
            .has_value();
    };
    CHECK(reads("rsa-sha2-512", "ssh-rsa"));
    CHECK(reads("webauthn-sk-ecdsa-sha2-nistp256@openssh.com", "sk-ecdsa-sha2-nistp256@openssh.com"));
    CHECK(!reads("webauthn-ssh-ed25519", "ssh-ed25519"));
    CHECK(!reads("rsa-sha2-512", "ssh-ed25519"));
}
