#include "broker/delegation/rsync/rsync_command.hpp"
#include "broker/delegation/rsync/ssh_call.hpp"
#include "broker/delegation/transport/shim_request.hpp"
#include "tests/unit/support.hpp"

using namespace broker;

namespace {

std::string rebuilt(std::string_view command) {
    return RsyncCommand::parse(command).rebuild();
}

RsyncPermit permit_for(const std::string& path, const Strings& users_own = {},
                       proto::Direction direction = proto::Direction::push) {
    return {"rsync", path, proto::RsyncArguments::parse(users_own), direction};
}

/// What the target is given, between `--server` and the path.
std::string delivered(std::string_view options, const Strings& users_own = {}) {
    const std::string arguments = RsyncCommand::parse(cat("rsync --server ", options, " . /etc"))
                                      .arguments_under(permit_for("/srv", users_own));
    REQUIRE(arguments.ends_with(" . /srv"));
    return arguments.substr(0, arguments.rfind(" . ")).substr(" --server "sv.size());
}

std::string fields(const Strings& all) {
    return proto::join(all, "\0"sv) + '\0';
}

std::optional<ShimRequest> take(std::string_view input) {
    return ShimRequest::take(input);
}

} // namespace

TEST_CASE("what rsync really sends passes unchanged") {
    for (const std::string command :
         {"rsync --server -logDtprze.iLsfxCIvu --delay-updates --delete . /srv/www/",
          "sudo rsync --server --sender -vlogDtpre.iLsfxC . /var/log/*.log ~me/notes",
          "sudo -u deploy /usr/bin/rsync --server -rB700e.LsfxC --timeout=5 . ~/in"}) {
        CHECK(rebuilt(command) == command);
    }
    CHECK(RsyncCommand::parse("sudo rsync --server . x").uses_sudo());
    CHECK_FALSE(RsyncCommand::parse("rsync --server . sudo").uses_sudo());
}

TEST_CASE("nothing but rsync's server may be run") {
    for (const std::string command :
         {"", "id", "rsync -a . x", "rsync -e sh --server . x", "/tmp/rsync --server . x",
          "./rsync --server . x", "env rsync --server . x", "LD_PRELOAD=x rsync --server . x", "sudo sh",
          "sudo -s rsync --server . x", "sudo -u -s rsync --server . x", "sudo sudo rsync --server . x"}) {
        CAPTURE(command);
        CHECK_FAILS(rebuilt(command), "only rsync's server");
    }
    CHECK_FAILS(rebuilt("rsync --server -r"), "no paths");
}

TEST_CASE("an unprotected shell operator is refused") {
    for (const char letter : ";&|<>()`'\"\n\0"sv) {
        CHECK_FAILS(rebuilt(cat("rsync --server . a", letter, 'b')), "shell character");
    }
    CHECK_FAILS(rebuilt("rsync --server . a\\\nb"), "shell character");
    CHECK_FAILS(rebuilt("rsync --server . a\\"), "shell character");
}

TEST_CASE("options outside the allow-list are refused") {
    for (const std::string option : {"--daemon",
                                     "--dae",
                                     "\\--daemon",
                                     "--config=x",
                                     "--log-file=x",
                                     "--log-file x",
                                     "--write-batch=x",
                                     "--write-devices",
                                     "--rsh=sh",
                                     "--protect-args",
                                     "--secluded-args",
                                     "-s",
                                     "-logse.i",
                                     "-M--daemon",
                                     "-e sh",
                                     "-re sh",
                                     "-B 1",
                                     "-",
                                     "--",
                                     "--delete=1",
                                     "--delete\\ delete-after",
                                     "word"}) {
        CAPTURE(option);
        CHECK_FAILS(rebuilt(cat("rsync --server ", option, " . x")), "is not allowed");
    }
}

TEST_CASE("no expansion can run a command") {
    for (const std::string word : {"$(id)", "\"$(id)\"", "\"`id`\"", "${x:-y}", "${x[y]}", "$[1]", "$'x'",
                                   "$1", "$", "{Z..a}id{Z..a}", "#comment"}) {
        CAPTURE(word);
        CHECK_FAILS(rebuilt("rsync --server . " + word), "shell character");
    }
}

TEST_CASE("quoted characters stay literal") {
    CHECK(rebuilt(R"(rsync --server . a\ b\;\$\(id\) "it's" '{a,b}' \#c \~ '')") ==
          R"(rsync --server . a\ b\;\$\(id\) it\'s \{a\,b\} \#c \~ '')");
    CHECK(rebuilt(R"(rsync --server --timeout --daemon --log-format=\`id\` . x)") ==
          R"(rsync --server --timeout=--daemon --log-format=\`id\` . x)");
    CHECK(rebuilt(R"(sudo -u a\;b rsync --server . x)") == "sudo -u 'a;b' rsync --server . x");
    CHECK(rebuilt("rsync --server . \x81\\;") == "rsync --server . \x81';'");
}

TEST_CASE("what rsync leaves for the shell still expands") {
    for (const std::string words :
         {"--backup-dir ~/bak . ~me/a*", "--link-dest /old/2* . x{a,b}", ". x{1..9} [!a-c]"}) {
        CHECK(rebuilt("rsync --server " + words)
                  .ends_with(words.ends_with(']') ? ". x{1..9} ./[!a-c]" : words));
    }
    CHECK(rebuilt("rsync --server --temp-dir $TMPDIR . a${HOME}b") ==
          R"(rsync --server --temp-dir "$TMPDIR" . a"$HOME"b)");
}

TEST_CASE("no word can expand into an option") {
    CHECK(rebuilt("rsync --server --sender . --daemon * [-]x") ==
          "rsync --server --sender . ./--daemon ./* ./[-]x");
    CHECK(rebuilt("rsync --server . {--daemon,x}") == "rsync --server -- . {--daemon,x}");
    CHECK(rebuilt("rsync --server . $X--daemon") == R"(rsync --server -- . "$X"--daemon)");
    for (const std::string value : {"{x,--daemon}", "*", "$X*", "-{,-daemon}"}) {
        CHECK_FAILS(rebuilt("rsync --server --backup-dir " + value + " . x"), "cannot take the value");
    }
    CHECK_FAILS(rebuilt("rsync --server --timeout=$SECRET . x"), "cannot take the value");
}

TEST_CASE("a copy goes one way, and never under the source's sudo") {
    CHECK_FAILS(delivered("--sender"), "only for sending");
    CHECK_FAILS(RsyncCommand::parse("sudo rsync --server . x").arguments_under(permit_for("x")),
                "only for sending");
    CHECK_FAILS(delivered("-r", {"-rn"}), "only for a dry run");
}

TEST_CASE("a source may send only the options that the user's produce") {
    CHECK(delivered("-vlogDtprze.iLsfxC --delete-during", {"-az", "--del"}) ==
          "-vlogDtprze.iLsfxC --delete-during");
    CHECK(delivered("-R --no-implied-dirs", {"-R", "--no-i-d"}) == "-R --no-implied-dirs");
    CHECK(delivered("-og --usermap=\\*:www", {"--chown=www:www"}) == "-og --usermap=\\*:www");
    for (const std::string option :
         {"--delete", "--ignore-existing", "-R", "--debug=FILTER3", "-K", "--inplace", "--backup-dir /etc",
          "--files-from list", "--write-devices", "-o"}) {
        CAPTURE(option);
        CHECK_FAILS(delivered(option, {"-a", "--no-o"}), "reaches outside");
    }
    CHECK_FAILS(delivered("--log-file=x", {"--log-file=x"}), "is not allowed");
    CHECK_FAILS(delivered("-T/etc", {"-T/tmp"}), "-T");
    CHECK(delivered("--log-file=x", {"-M", "--log-file=x"}) == "--log-file=x");
    CHECK_FAILS(delivered("--log-file=y", {"-M", "--log-file=x"}), "is not allowed");
}

TEST_CASE("the value of a path option is the user's, whatever the source sends") {
    CHECK(delivered("--link-dest /{x,srv/other}/current", {"--link-dest=/old/current"}) ==
          "--link-dest /old/current");
    CHECK(delivered("--partial-dir .p", {"--partial-dir=a/../.p"}) == "--partial-dir a/../.p");
    CHECK(delivered("--temp-dir /etc", {"-aT", "x", "-T", "~/a b;*"}) == R"(--temp-dir ~/a\ b\;\*)");
    CHECK(delivered("--copy-dest x --copy-dest y", {"--copy-dest=a", "--copy-dest", "b"}) ==
          "--copy-dest a --copy-dest b");
    CHECK(delivered("--files-from /etc/shadow", {"--files-from=:list"}) == "--files-from list");
    CHECK_FAILS(delivered("--link-dest a --link-dest b", {"--link-dest=a"}), "more often");
}

TEST_CASE("a source can neither drop nor loosen what protects the target's files") {
    CHECK(delivered("-r", {"-rub", "--ignore-existing", "--backup-dir=~/old", "--max-delete=3"}) ==
          "-r --backup --ignore-existing --update --backup-dir ~/old --max-delete=3");
    CHECK(delivered("--max-delete=99 --usermap=0:0", {"--max-delete=0", "--usermap=*:www"}) ==
          R"(--max-delete=-1 --usermap=\*:www)");
}

TEST_CASE("rsync's options are read as rsync reads them") {
    const auto read = proto::RsyncArguments::parse(
        {"-avze", "ssh -p1", "--zt", "2", "a", "-B=700", "--confine-root", "-s", "--odd", "-", "--", "-n"});
    CHECK(read.last_value_of("--rsh") == "ssh -p1");
    CHECK(read.last_value_of("--compress-threads") == "2");
    CHECK(read.last_value_of("--block-size") == "700");
    CHECK((read.produces("--perms") && !read.produces("--secluded-args") && !read.produces("--dry-run")));
    CHECK(read.operands == Strings{"a", "-", "-n"});
    CHECK_FAILS(proto::RsyncArguments::parse({"-ae"}), "-e needs a value");
}

TEST_CASE("of ssh's options, only the user and the port are taken") {
    const auto call = SshCall::parse({"-S", "none", "-4i", "/key", "-oProxyCommand=evil", "-o", "Port=2222",
                                      "-p1", "-l", "deploy", "other@DB", "rsync", "--server"});
    CHECK(call.address.text() == "deploy@db:2222");
    CHECK(call.command == "rsync --server");
    CHECK(SshCall::parse({"--", "me@[::1]"}).address.text() == "me@::1");
}

TEST_CASE("a call must name a plain host, user and port") {
    for (const Strings& arguments : {Strings{}, {"-p"}, {"--", "-oProxyCommand=x"}, {"db*"}, {"a/b"}}) {
        CHECK_FAILS(SshCall::parse(arguments), "names no host");
    }
    CHECK_FAILS(SshCall::parse({"-l", "a b", "db"}), "impossible user or port");
    CHECK_FAILS(SshCall::parse({"-p", "70000", "db"}), "impossible user or port");
}

TEST_CASE("requests are taken one at a time, once whole") {
    const std::string bytes = fields({"12", "call", "2", "a\nb", ""}) + fields({"13", "call", "1"});
    std::string_view input = bytes;
    const auto first = ShimRequest::take(input).value();
    CHECK(first.id == "12");
    CHECK(first.kind == ShimRequest::Kind::call);
    CHECK(first.arguments == Strings{"a\nb", ""});
    CHECK_FALSE(ShimRequest::take(input));
    CHECK(input == fields({"13", "call", "1"}));
}

TEST_CASE("a garbled or endless request is refused") {
    CHECK_FAILS(take(fields({"../12", "call", "0"})), "garbled");
    CHECK_FAILS(take(fields({"12", "call", "18446744073709551615"})), "garbled");
    CHECK_FAILS(take(std::string(ShimRequest::max_bytes, '1')), "over the limit");
}

TEST_CASE("openrsync's spellings are allowed") {
    const std::string command = "rsync --server -g -l -h -h -r --dirs --relative --backup --prune-empty-dirs "
                                "--ignore-non-existing --executability --no-dirs --no-super --cache "
                                "--extended-attributes --log-format=%i -B700 . x";
    CHECK(rebuilt(command).ends_with("--extended-attributes --log-format=%i -B700 . x"));
    CHECK(rebuilt("rsync --server --only-write-batch=/etc/passwd . x") ==
          "rsync --server --only-write-batch=X . x");
}

TEST_CASE("a permit to pull gives the files under its path, and no more unless the user says so") {
    const auto pull = [&](const std::string& options, const Strings& users_own) {
        return RsyncCommand::parse(cat("rsync --server --sender ", options, " . /etc"))
            .arguments_under(permit_for("logs/*", users_own, proto::Direction::pull));
    };
    CHECK(pull("-re.iLsk", {"-r"}) == " --server --sender -re.iLsk . logs/*");
    CHECK_FAILS(RsyncCommand::parse("rsync --server -r . logs")
                    .arguments_under(permit_for("logs", {}, proto::Direction::pull)),
                "only for fetching");
    for (const std::string option :
         {"-L", "-k", "--copy-unsafe-links", "--remove-source-files", "--files-from=-"}) {
        CAPTURE(option);
        CHECK_FAILS(pull(option, {}), "reaches outside");
        CHECK(proto::contains(pull(option, {option}), option));
    }
}

TEST_CASE("a source may spell the user's path, but not choose it") {
    const auto landed = [](const std::string& given, const std::string& asked) {
        return RsyncCommand::parse("rsync --server . " + asked)
            .arguments_under(permit_for(given))
            .substr(" --server . "sv.size());
    };
    CHECK(landed(R"(a\ b)", R"(a\ b)") == R"(a\ b)");
    CHECK(landed("a;b", "a") == R"(a\;b)");
    CHECK(landed("$HOME/app", "/etc/shadow") == R"(\$HOME/app)");
    CHECK(landed("/srv/*", "/srv/../etc") == "/srv/*");
}
