#include "proto/base/pattern.hpp"
#include "tests/unit/support.hpp"

using namespace proto;

TEST_CASE("printable escapes what a terminal would act on") {
    CHECK(printable("a\x1b[2J\r\n\x7f\0"sv) == R"(a\033[2J\015\012\177\000)");
    CHECK(printable("a\n\tb\r", "\n\t") == "a\n\tb\\015");
    CHECK(printable("\xc2\x9b") == R"(\302\233)");
    CHECK(printable(cat("\xe2\x80", '\xae')) == R"(\342\200\256)");
    CHECK(printable("größe 日本 🔑") == "größe 日本 🔑");
}

TEST_CASE("printable escapes invalid UTF-8") {
    CHECK(printable("\x9b") == R"(\233)");
    CHECK(printable("\xe6\x97") == R"(\346\227)");
    CHECK(printable("\xe0\x80\x9b") == R"(\340\200\233)");
    CHECK(printable("\xed\xa0\x80") == R"(\355\240\200)");
    CHECK(printable("\xf4\x90\x80\x80") == R"(\364\220\200\200)");
}

TEST_CASE("lines end in any way, and a byte order mark is dropped") {
    Lines lines("\xef\xbb\xbfone\r\n\ntwo\rthree", "file");
    for (const auto expected : {"one"sv, ""sv, "two"sv, "three"sv}) {
        CHECK(lines.next() == expected);
    }
    CHECK_FALSE(lines.next());
    CHECK_FAILS(Lines("\xff\xfeH", "file"), "file is saved as UTF-16");
}

TEST_CASE("a quoted word means the same to sh, csh and fish") {
    CHECK(shell_quote("/srv/a-b.c") == "/srv/a-b.c");
    CHECK(shell_quote("") == "''");
    CHECK(shell_quote("=ls") == "'=ls'");
    CHECK(shell_quote("~ $(id) *") == "'~ $(id) *'");
    CHECK(shell_quote(R"(a'b!c\d)") == R"('a'\''b'\!'c'\\'d')");
}

TEST_CASE("a quoted glob keeps only its home and its wildcards live") {
    CHECK(shell_quote_glob("~me/a b/*.txt") == "~me/'a b/'*.txt");
    CHECK(shell_quote_glob(R"(a\*[^b]\c)") == R"('a*'[^b]''\\'c')");
    CHECK(shell_quote_glob("~$(id)/x") == "'~$(id)/x'");
}

TEST_CASE("numbers are only digits, and in range") {
    CHECK(parse_port("65535") == 65535);
    for (const std::string text : {"", "65536", "-1", "+1", " 1", "1x", "18446744073709551617"}) {
        CAPTURE(text);
        CHECK_FALSE(parse_port(text));
    }
}

TEST_CASE("durations follow OpenSSH's format") {
    CHECK(parse_duration("90") == 90s);
    CHECK(parse_duration("1H30m5") == 1h + 30min + 5s);
    for (const std::string text : {"", "m", "1x", "-1", "1.5h", "2147483647w"}) {
        CAPTURE(text);
        CHECK_FALSE(parse_duration(text));
    }
    CHECK(format_duration(45s) == "45s");
    CHECK(format_duration(2h + 5min + 9s) == "2h5m");
    CHECK(format_duration(48h) == "2d");
}

TEST_CASE("only a near miss gets a suggestion") {
    CHECK(suggestion("hostnmae", {"Port", "HostName"}) == "; did you mean HostName?");
    CHECK(suggestion("unrelated", {"Port", "HostName"}).empty());
}

TEST_CASE("a pattern matches the whole name") {
    CHECK(matches("db?.*", "db1.example.org"));
    CHECK(matches("*a*b", "aabab"));
    CHECK(matches("**", ""));
    CHECK_FALSE(matches("db", "db1"));
    CHECK_FALSE(matches("?", ""));
    CHECK_FALSE(matches(join(Strings(40, "*a"), "") + "b", std::string(400, 'a')));
}

TEST_CASE("a negated pattern wins, and selects nothing by itself") {
    CHECK(matches_list({"db*", "!db2"}, "db1"));
    CHECK_FALSE(matches_list({"db*", "!db2"}, "db2"));
    CHECK_FALSE(matches_list({"!db2"}, "db1"));
}

TEST_CASE("an address is a host, with a user and a port if given") {
    for (const std::string text : {"db", "me@db:2222", "me@corp@db", "::1", "me@[::1]:22"}) {
        CHECK(Address::parse(text).value().text() == text);
    }
    CHECK(Address::parse("me@corp@db").value().user == "me@corp");
    CHECK(Address::parse("[::1]:22").value().host == "::1");
    for (const std::string text : {"", "@db", "me@", "db:", "db:0", "db:70000", "[::1]x"}) {
        CAPTURE(text);
        CHECK_FALSE(Address::parse(text));
    }
}
