#include "broker/settings/settings.hpp"

#include "broker/pool/route_names.hpp"
#include "tests/unit/support.hpp"

using namespace broker;

namespace {

Settings settings_from(std::string_view text) {
    return Settings::parse(text, "broker.toml");
}

const proto::Host db{.name = "DB", .endpoint = {.host = "db1.example.org"}};
const Strings db_names{"db1.example.org", "db"};

} // namespace

TEST_CASE("empty settings give the defaults") {
    const HostSettings settings = settings_from("").for_names(db_names);
    CHECK(settings.idle_timeout == 1h);
    CHECK(settings.max_connections == 8);
    CHECK_FALSE(settings.compression);
    CHECK(settings_from("").rules_from(db).empty());
}

TEST_CASE("the first section that sets a value for a host wins") {
    const auto settings =
        settings_from("idle_timeout = 90\n"
                      "[[host]]\nmatch = 'web'\npassword_command = 'other'\n"
                      "[[host]]\nmatch = 'db'\nmax_connections = 2\n"
                      "[[host]]\nmatch = '*.example.org'\nmax_connections = 3\nmax_age = '1h30m'\n")
            .for_names(db_names);
    CHECK(settings.idle_timeout == 90s);
    CHECK(settings.password_command.empty());
    CHECK(settings.max_connections == 2);
    CHECK(settings.max_age == 90min);
}

TEST_CASE("a rule applies by either name, unless a negation fits either") {
    const auto rules = [](std::string_view from) {
        return settings_from(cat("[[delegate]]\nto = ['deploy@PVE*:2222']\nfrom = ", from)).rules_from(db);
    };
    CHECK(rules("'db'").at(0).to.at(0).text() == "deploy@pve*:2222");
    CHECK_FALSE(rules("'db1.*'").at(0).sudo);
    CHECK(rules("['db', '!*.org']").empty());
    CHECK(rules("'*.org !db'").empty());
}

TEST_CASE("an error in the settings names its line and what was expected") {
    CHECK_FAILS(settings_from("\nidle_timout = 5"),
                "broker.toml line 2: unknown key idle_timout outside a section; did you mean idle_timeout?");
    CHECK_FAILS(settings_from("\n\nidle_timeout = 1h"), "broker.toml line 3: ");
    CHECK_FAILS(settings_from("[=]"), "broker.toml line 1: ");
    CHECK_FAILS(settings_from("idle_timeout = 'soon'"), "must be a duration");
    CHECK_FAILS(settings_from("idle_timeout = 1\nIdle_Timeout = 2"), "spelt in two ways");
    CHECK_FAILS(settings_from("host = 'db'"), "must be a section: [[host]]");
    CHECK_FAILS(settings_from("[[host]]\ncompression = true"), "needs a match");
    CHECK_FAILS(settings_from("[[host]]\nmax_connections = 0"),
                "line 2: max_connections must be a whole number from 1 to 1024");
    CHECK_FAILS(settings_from("[[host]]\ncompression = 'yes'"), "true or false");
    CHECK_FAILS(settings_from("[[delegate]]\nfrom = 'me@db'"), "no user or port, not me@db");
    CHECK_FAILS(settings_from("[[host]]\nmatch = 'db:22'"), "no user or port");
    CHECK_FAILS(settings_from("[[delegate]]\nfrom = 'db'"), "needs both from and to");
    CHECK_FAILS(settings_from("[[delegate]]\nto = '-oProxyCommand=x'"), "takes [user@]host[:port]");
}

TEST_CASE("a key too deep to parse is refused, and dots in text are not counted") {
    std::string deep = "a";
    while (deep.size() < 200'000) {
        deep += ".a";
    }
    for (const std::string& text : {deep + " = 1", cat('[', deep, ']'), cat("x = {", deep, " = 1}"),
                                    cat("x = {a = '''q'''', b = \"\\\"\", ", deep, " = 1}")}) {
        CHECK_FAILS(settings_from("# it's\n" + text), "line 2: over the limit of 256 dots");
    }
    CHECK(
        settings_from(cat("# ", deep, "\nhost.match = 'db'\nhost.password_command = \"\"\"", deep, "\"\"\""))
            .for_names(db_names)
            .password_command == deep);
}

TEST_CASE("a route's settings are those of all its names together, whichever was typed last") {
    const auto settings = std::make_shared<const Settings>(
        settings_from("[[host]]\nmatch = 'db'\nmax_connections = 2\n[[host]]\nmatch = ['*', "
                      "'!old']\nmax_connections = 3\nmax_age = 9\n"));
    RouteNames names("db1.example.org");
    names.add("DB", settings);
    names.add("db1.example.org", settings);
    CHECK((names.settings().max_connections == 2 && names.settings().max_age == 9s));
    names.add("old", settings);
    CHECK((names.settings().max_connections == 2 && !names.settings().max_age));
    names.apply(std::make_shared<const Settings>());
    CHECK(names.settings().max_connections == 8);
}
