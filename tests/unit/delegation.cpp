#include "broker/delegation/rsync_command.hpp"
#include "broker/delegation/shim_request.hpp"
#include "broker/delegation/ssh_call.hpp"
#include "tests/unit/support.hpp"

using namespace broker;

namespace {

std::string rebuilt(std::string_view command) {
    return RsyncCommand::parse(command).rebuild();
}

std::string delivered(std::string_view options, const Strings& users_own = {}) {
    return RsyncCommand::parse(cat("rsync --server ", options, " . /etc"))
        .rebuild({"rsync", "/srv/a b", users_own});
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
                                     "-B",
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

TEST_CASE("a delivery goes to the user's path, whatever the source names") {
    CHECK(delivered("-r --partial-dir=.part", {"--partial-dir=.part"}) ==
          R"(rsync --server -r --partial-dir=.part . /srv/a\ b)");
    CHECK_FAILS(delivered("--sender"), "only for sending");
    CHECK_FAILS(RsyncCommand::parse("sudo rsync --server . x").rebuild({"rsync", "x"}), "only for sending");
}

TEST_CASE("a delivery reaches outside its path only where the user said so") {
    CHECK_FAILS(delivered("--backup-dir /etc"), "reaches outside");
    CHECK_FAILS(delivered("--link-dest=a/../../b", {"--link-dest=../old"}), "reaches outside");
    CHECK_FAILS(delivered("-rKe.i", {"-a"}), "-K reaches outside");
    CHECK_NOTHROW(delivered("--link-dest ../old", {"--link-dest=../old"}));
    CHECK_FAILS(delivered("--link-dest link/../old", {"--link-dest=old"}), "reaches outside");
    CHECK_FAILS(delivered("--files-from list", {"--files-from=list"}), "reaches outside");
    CHECK_FAILS(delivered("--log-file=x", {"--log-file=x"}), "is not allowed");
    CHECK_NOTHROW(delivered("--log-file=x", {"-M", "--log-file=x"}));
    CHECK_NOTHROW(delivered("--temp-dir a/b", {"-aT", "./a//b/"}));
    CHECK_NOTHROW(delivered("-rKe.i", {"-aK"}));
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

TEST_CASE("a permit to pull gives the files under its path, and no more unless the task says so") {
    RsyncPermit permit{.program = "rsync", .path = "logs/*", .direction = proto::Direction::pull};
    const auto pull = [&](const std::string& options) {
        return RsyncCommand::parse(cat("rsync --server --sender ", options, " . /etc")).rebuild(permit);
    };
    CHECK(pull("-re.iLsk") == "rsync --server --sender -re.iLsk . logs/*");
    CHECK_FAILS(RsyncCommand::parse("rsync --server -r . logs").rebuild(permit), "only for fetching");
    for (const std::string option :
         {"-L", "-k", "--copy-unsafe-links", "--remove-source-files", "--files-from=-"}) {
        CAPTURE(option);
        permit.options = {};
        CHECK_FAILS(pull(option), "reaches outside");
        permit.options = {option};
        CHECK(proto::contains(pull(option), option));
    }
}

TEST_CASE("a source may spell the task's path, but not choose it") {
    const auto landed = [](const std::string& task, const std::string& asked, bool in_task = true) {
        const RsyncPermit permit{.program = "rsync", .path = task, .source_expands_variables = in_task};
        return RsyncCommand::parse("rsync --server . " + asked)
            .rebuild(permit)
            .substr("rsync --server . "sv.size());
    };
    CHECK(landed(R"(a\ b)", R"(a\ b)") == R"(a\ b)");
    CHECK(landed("a;b", "a") == R"(a\;b)");
    CHECK(landed("${HOME}/app", "/home/me/app") == "/home/me/app");
    CHECK(landed("$HOME/app", "/etc/shadow") == R"(\$HOME/app)");
    CHECK(landed("$HOME/app", "/home/me/app", false) == R"(\$HOME/app)");
    CHECK(landed("/srv/*", "/srv/../etc") == "/srv/*");
}
