#include "broker/crypto/crypto.hpp"
#include "client/config/algorithms.hpp"
#include "client/config/forward_spec.hpp"
#include "client/config/local_network.hpp"
#include "client/config/reader.hpp"
#include "client/config/tokens.hpp"
#include "tests/unit/support.hpp"

#include <boost/algorithm/hex.hpp>

using namespace client;

namespace {

/// A world of made-up files, in which only commands that start with "true" succeed.
struct Config {
    Options read(const std::string& text) {
        files["config"] = text;
        const ConfigReader::World world{
            [&](const std::string& path, bool) { return files.at(path); },
            [&](const std::string& pattern) {
                Strings paths;
                for (const auto& [path, contents] : files) {
                    paths.insert(paths.end(), proto::matches(pattern, path) ? 1 : 0, path);
                }
                return paths;
            },
            [&](const std::string& command) { return commands.emplace_back(command).starts_with("true"); }};
        Options options;
        ConfigReader(options, user, {"db", "db"}, world)
            .read_file("config", ConfigReader::Origin::user, false);
        return options;
    }

    LocalUser user{"me", "/home/me"};
    std::map<std::string, std::string> files;
    Strings commands;
};

} // namespace

TEST_CASE_FIXTURE(Config, "the first value from a matching block wins, and lists add up") {
    const auto options = read("Host web\n Port 1\nHost * !db\n Port 2\nHost d?\n port = 3\n IdentityFile a\n"
                              "Host *\n Port 4\n IdentityFile b\n IdentityFile a\n");
    CHECK(options.number("Port") == 3);
    CHECK(options.all("IdentityFile") == Strings{"a", "b"});
    CHECK(options.text("StrictHostKeyChecking") == "ask");
}

TEST_CASE_FIXTURE(Config, "values are split by OpenSSH's quoting, but a command is taken whole") {
    CHECK(read(R"(UserKnownHostsFile "a b" c\ d 'e"f' g#h # comment)").all("UserKnownHostsFile") ==
          Strings{"a b", "c d", "e\"f", "g#h"});
    CHECK(read("ProxyCommand nc 'a b'  %p # kept").text("ProxyCommand") == "nc 'a b'  %p # kept");
}

TEST_CASE_FIXTURE(Config, "the first of ProxyJump and ProxyCommand shuts out the other") {
    CHECK_FALSE(read("ProxyJump hop\nProxyCommand nc").is_set("ProxyCommand"));
    CHECK(read("ProxyJump none # why\nProxyCommand nc").text("ProxyCommand") == "nc");
    CHECK_FALSE(read("ProxyCommand nc\nProxyJump jump").is_set("ProxyJump"));
}

TEST_CASE_FIXTURE(Config, "Match sees the HostName and the User so far") {
    const auto options =
        read("HostName %h.example.org\nUser deploy\nMatch host db\n Port 1\nMatch !localuser me\n Port 2\n"
             "Match host *.org originalhost db user deploy\n Port 3\n");
    CHECK(options.number("Port") == 3);
}

TEST_CASE_FIXTURE(Config, "Match exec runs only if everything before it has matched") {
    CHECK(read("Match host web exec never\nMatch exec false exec never\nMatch exec \"true %h %r\"\n Port 3")
              .number("Port") == 3);
    CHECK(commands == Strings{"false", "true db me"});
}

TEST_CASE_FIXTURE(Config, "%C is the SHA-1 of the local host, host, port, user and jump host") {
    read("Port 7\nProxyJump hop\nMatch exec \"%l\"\nMatch exec \"%C\"");
    const std::string digest = broker::sha1(commands.at(0) + "db7mehop");
    CHECK(commands.at(1) == boost::algorithm::hex_lower(digest));
}

TEST_CASE_FIXTURE(Config, "a name that a shell would interpret never reaches a command") {
    CHECK_FAILS(read("User $(id)\nMatch exec \"true %r\""), "not safe in a shell command");
    CHECK(commands.empty());
}

TEST_CASE_FIXTURE(Config, "an included file's blocks end with it, and an inactive Include sets nothing") {
    files["~/.ssh/conf.d/a"] = "Port 3\nHost web\n";
    files["/inactive"] = "Host *\n User wrong\n";
    const auto options =
        read("Host web\n Include /inactive\nHost db\n Include conf.d/* missing\n User right\n");
    CHECK(options.number("Port") == 3);
    CHECK(options.text("User") == "right");
}

TEST_CASE_FIXTURE(Config, "includes are bounded in depth, number and size") {
    files["/loop"] = "Include /loop";
    CHECK_FAILS(read("Include /loop"), "/loop line 1: Include nests deeper than 16");
    files["/empty"] = "";
    CHECK_FAILS(read("Include " + proto::join(Strings(ConfigReader::max_files, "/empty"), " ")),
                "over the limit");
    files["/large"] = std::string(ConfigReader::max_total_bytes, '#');
    CHECK_FAILS(read("Include /large"), "over the limit");
}

TEST_CASE_FIXTURE(Config, "an error in ssh_config names its line, even in a block for another host") {
    CHECK_FAILS(read("Host web\n Prot 22"), "config line 2: Bad configuration option: prot");
    CHECK_FAILS(read("Port 65536"), "a port from 1 to 65535, not 65536");
    CHECK_FAILS(read("BatchMode maybe"), "yes or no");
    CHECK_FAILS(read("User a b"), "takes one value");
    CHECK_FAILS(read("User \"a"), "never closed");
    CHECK_FAILS(read("Match host"), "needs a value");
    CHECK_NOTHROW(read("IgnoreUnknown Use*\nUseKeychain yes\nProtocol 2"));
}

TEST_CASE_FIXTURE(Config, "an option that we cannot honour sends the call to OpenSSH, unless it is off") {
    CHECK(read("BindInterface eth0").needs_openssh() == "BindInterface");
    CHECK_FALSE(read("ForwardX11 no\nPKCS11Provider none\nGSSAPIAuthentication yes").needs_openssh());
}

TEST_CASE("the vendor's system file counts only where the administrator has none") {
    std::map<std::string, std::string> files{{"/usr/etc/ssh/ssh_config", "Port 1\nUser vendor"}};
    const auto read = [&] {
        const ConfigReader::World world{[&](const std::string& path, bool) {
            return files.contains(path) ? std::optional(files[path]) : std::nullopt;
        }};
        const LocalUser user{"me", "/home/me"};
        Options options;
        ConfigReader(options, user, {"db", "db"}, world).read_usual_files();
        return options.text("Port") + options.text("User");
    };
    CHECK(read() == "1vendor");
    files["/etc/ssh/ssh_config"] = "Port 2";
    CHECK(read() == "2");
}

TEST_CASE("a network matches by its leading bits, within its family") {
    CHECK(is_in_networks({"::1", "192.0.2.130"}, "10.0.0.0/8,192.0.2.128/25"));
    CHECK_FALSE(is_in_networks({"192.0.2.127", "c000:280::"}, "192.0.2.128/25"));
    for (const std::string text : {"192.0.2.1/24", "192.0.2.0/33", "example.org", "192.0.2.0/"}) {
        CHECK_FAILS(is_in_networks({}, text), "is not a network");
    }
}

TEST_CASE("a list of algorithms replaces, extends, trims or leads the default") {
    CHECK(assemble_algorithms("Ciphers", "aes256-ctr,3des-cbc") == Strings{"aes256-ctr", "3des-cbc"});
    CHECK(assemble_algorithms("Ciphers", "+3des-cbc").back() == "3des-cbc");
    CHECK(assemble_algorithms("Ciphers", "-aes*") == Strings{"chacha20-poly1305@openssh.com"});
    CHECK(assemble_algorithms("Ciphers", "^aes256-ctr").front() == "aes256-ctr");
    CHECK_FAILS(assemble_algorithms("Ciphers", "aes256-crt"), "did you mean aes256-ctr?");
}

TEST_CASE("a forward joins ports, addresses or paths") {
    using Kind = proto::Forward::Kind;
    const auto spec = ForwardSpec::parse(Kind::local, "[::1]:8080:db:80");
    CHECK(spec.listen_host == "::1");
    CHECK(spec.listen.port == 8080);
    CHECK(spec.connect.value().text() == "db port 80");
    CHECK(ForwardSpec::parse(Kind::remote, "0:/run/db").connect.value().path == "/run/db");
    for (const std::string text : {"", "80", "0:db:80", "80:db:0", "80:db", "a:b:80:db:80"}) {
        CHECK_FAILS(ForwardSpec::parse(Kind::local, text), "Bad local forwarding");
    }
}
