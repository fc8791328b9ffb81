#include "client/config/command_line.hpp"

#include "client/session/escape.hpp"
#include "tests/unit/support.hpp"

using namespace client;

namespace {

CommandLine parse(std::string_view words) {
    return CommandLine::parse(proto::split(words, " "));
}

std::string option(std::string_view words, std::string_view keyword) {
    return parse(words).given.options.text(keyword);
}

/// What the remote gets, with each request shown in its place.
std::string filtered(std::string_view typed) {
    constexpr std::array shown{"", "<disconnect>", "<suspend>", "<help>"};
    EscapeFilter filter('~');
    std::string passed;
    for (const char letter : typed) {
        passed += shown.at(static_cast<std::size_t>(filter.feed(letter, passed)));
    }
    return passed;
}

} // namespace

TEST_CASE("flags may follow the host, and end at the command") {
    const auto line = parse("-4Cp2222 db -l deploy ls -l -- x");
    CHECK(line.address.value().host == "db");
    CHECK(line.given.options.number("Port") == 2222);
    CHECK(line.given.options.text("User") == "deploy");
    CHECK(line.command == Strings{"ls", "-l", "--", "x"});
    CHECK(parse("db -- -v").command == Strings{"-v"});
    CHECK(parse("-- db -v").command == Strings{"-v"});
}

TEST_CASE("the first user or port on the command line wins") {
    CHECK(option("-l first second@db", "User") == "first");
    CHECK(option("first@db -l second", "User") == "first");
    CHECK(option("-o Port=1 -p 2 ssh://db:3", "Port") == "1");
    CHECK(option("ssh://a%20b@db:3", "User") == "a b");
}

TEST_CASE("repeated flags add up or override, as in OpenSSH") {
    CHECK(option("-t db", "RequestTTY") == "yes");
    CHECK(option("-tt db", "RequestTTY") == "force");
    CHECK(option("-vvvv db", "LogLevel") == "DEBUG3");
    CHECK(option("-A -a db", "ForwardAgent") == "no");
    CHECK(option("-i /dev/null -i /dev/zero db", "IdentityFile") == "/dev/null /dev/zero");
}

TEST_CASE("a bad command line is refused by name") {
    CHECK_FAILS(parse("-z db"), "unknown option -z");
    CHECK_FAILS(parse("db -p"), "-p needs a value");
    CHECK_FAILS(parse("-p 0 db"), "a port from 1 to 65535");
    CHECK_FAILS(parse("-W db jump"), "-W takes host:port");
    CHECK_FAILS(parse("-J a -J b db"), "-J may be given once");
    CHECK_FAILS(parse("me@"), "is not [user@]host");
    CHECK_FAILS(parse("db;id"), "hostname");
    CHECK_FAILS(parse("-- -oProxyCommand=id"), "hostname");
}

TEST_CASE("hosts and flags mix freely where many hosts are taken") {
    const auto line = CommandLine::parse_hosts({"a", "-p", "2222", "b"});
    CHECK(line.command == Strings{"a", "b"});
    CHECK(line.given.options.number("Port") == 2222);
}

TEST_CASE("an escape counts only at the start of a line") {
    CHECK(filtered("~.") == "<disconnect>");
    CHECK(filtered("ls\r~?~\x1a") == "ls\r<help><suspend>");
    CHECK(filtered("cd ~.") == "cd ~.");
    CHECK(filtered("~~.") == "~.");
    CHECK(filtered("~/bin") == "~/bin");
    CHECK(filtered("~\n~.") == "~\n<disconnect>");
}

TEST_CASE("EscapeChar is a character, a control character or none") {
    CHECK(EscapeFilter::parse("%") == '%');
    CHECK(EscapeFilter::parse("^]") == '\x1d');
    CHECK_FALSE(EscapeFilter::parse("none"));
    CHECK_FAILS(EscapeFilter::parse("ab"), "Bad escape character");
}
