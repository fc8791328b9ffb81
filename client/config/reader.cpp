#include "client/config/reader.hpp"

#include "client/config/local_network.hpp"
#include "client/system/io.hpp"
#include "client/system/process.hpp"
#include "proto/base/pattern.hpp"

#include <fcntl.h>
#include <glob.h>
#include <sys/stat.h>

namespace client {
namespace {

using proto::fail;
using proto::Strings;

/// A failure that already names its file and line.
class LocatedFailure : public proto::Failure {
    using Failure::Failure;
};

std::optional<std::string> read_real_file(const std::string& path, bool check_owner) {
    const proto::Fd file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
    if (!file && (errno == ENOENT || errno == ENOTDIR)) {
        return std::nullopt;
    }
    struct stat info{};
    if (!file || ::fstat(file.get(), &info) != 0) {
        proto::fail_errno("cannot read ", path);
    }
    // Debian's OpenSSH lets the user's own group write too.
    const bool others_write =
        (info.st_mode & 002) != 0 || ((info.st_mode & 020) != 0 && info.st_gid != ::getgid());
    if (check_owner && S_ISREG(info.st_mode) &&
        ((info.st_uid != 0 && info.st_uid != ::getuid()) || others_write)) {
        fail("Bad owner or permissions on ", path);
    }
    return read_all(file.get(), ConfigReader::max_total_bytes, path);
}

Strings glob_real_files(const std::string& pattern) {
    glob_t found{};
    Strings paths;
    if (::glob(pattern.c_str(), GLOB_TILDE, nullptr, &found) == 0) {
        paths.assign(found.gl_pathv, found.gl_pathv + found.gl_pathc);
    }
    ::globfree(&found);
    return paths;
}

bool run_real_command(const std::string& command) {
    return run_shell(command, [] {
               point_at_null(STDIN_FILENO);
               point_at_null(STDOUT_FILENO);
           }) == 0;
}

} // namespace

ConfigReader::World ConfigReader::World::real() {
    return {read_real_file, glob_real_files, run_real_command, local_addresses,
            [](const std::string& text) { print_error("Warning: ", proto::printable(text), '\n'); }};
}

void ConfigReader::read_usual_files() {
    read_file(user_.home + "/.ssh/config", Origin::user, true);
    // openSUSE ships its file in /usr, and one in /etc takes its place.
    if (!read_file("/etc/ssh/ssh_config", Origin::system, false)) {
        read_file("/usr/etc/ssh/ssh_config", Origin::system, false);
    }
}

bool ConfigReader::read_file(const std::string& path, Origin origin, bool check_owner) {
    return read_file(path, Scope{origin}, check_owner);
}

bool ConfigReader::read_file(const std::string& path, Scope scope, bool check_owner) {
    const auto text = world_.read(path, check_owner);
    if (!text) {
        return false;
    }
    ++files_;
    bytes_ += text->size();
    if (files_ > max_files || bytes_ > max_total_bytes) {
        fail("the configuration is over the limit of ", max_files, " files or ", max_total_bytes, " bytes");
    }
    std::size_t number = 0;
    for (proto::Lines lines(*text, path); const auto line = lines.next();) {
        ++number;
        const auto directive = Directive::parse(*line);
        if (!directive) {
            continue;
        }
        try {
            const std::string keyword = proto::lower(directive->keyword);
            if (directive->rest.empty() &&
                (keyword == "host" || keyword == "match" || keyword == "include")) {
                fail(directive->keyword, " needs a value");
            } else if (keyword == "host") {
                scope.active = proto::matches_list(directive->words(), subject_.host) && scope.reachable;
            } else if (keyword == "match") {
                scope.active = match(directive->words(), scope.reachable);
            } else if (keyword == "include") {
                include(directive->words(), scope, proto::cat(path, " line ", number));
            } else {
                options_.add(*directive, scope.active ? Options::Effect::apply : Options::Effect::only_check);
            }
        } catch (const LocatedFailure&) {
            throw;
        } catch (const proto::Failure& failure) {
            throw LocatedFailure(failure.cause(), proto::cat(path, " line ", number, ": ", failure.what()));
        }
    }
    return true;
}

void ConfigReader::include(const Strings& patterns, const Scope& scope, const std::string& place) {
    if (scope.depth == max_include_depth) {
        fail("Include nests deeper than ", max_include_depth, " files");
    }
    for (std::string pattern : patterns) {
        try {
            pattern = tokens().text_or_literal(pattern);
        } catch (const proto::Failure& failure) {
            world_.warn(proto::cat(place, ": Include ", pattern, " is skipped: ", failure.what()));
            continue;
        }
        const bool anchored =
            pattern.starts_with('/') || (pattern.starts_with('~') && scope.origin == Origin::user);
        const std::string base = scope.origin == Origin::user ? "~/.ssh/" : "/etc/ssh/";
        for (const auto& path : world_.glob(anchored ? pattern : base + pattern)) {
            read_file(path, {scope.origin, scope.depth + 1, scope.active, scope.active}, true);
        }
    }
}

bool ConfigReader::match(const Strings& words, bool reachable) {
    bool result = reachable;
    int criteria = 0;
    for (auto word = words.begin(); word != words.end(); ++word) {
        ++criteria;
        const bool negated = word->starts_with('!');
        const std::string written = word->substr(negated ? 1 : 0);
        const auto equals = written.find('=');
        const std::string criterion = proto::lower(written.substr(0, equals));
        if (criterion == "all" || criterion == "canonical" || criterion == "final") {
            if (criterion == "all" && (word + 1 != words.end() || criteria > 2)) {
                fail("Match all cannot be combined with other criteria");
            }
            wants_final_pass_ = wants_final_pass_ || (criterion == "final" && !negated);
            result = result && (criterion == "all" || subject_.final_pass) != negated;
            continue;
        }
        if (equals == std::string::npos && word + 1 == words.end()) {
            fail("Match ", written, " needs a value");
        }
        const std::string argument = equals == std::string::npos ? *++word : written.substr(equals + 1);
        // A command runs only if everything before it has matched.
        if (result || criterion != "exec") {
            result = test(criterion, argument) != negated && result;
        }
    }
    return result;
}

std::string ConfigReader::host() const {
    const bool renamed = !subject_.final_pass && options_.is_set("HostName");
    return renamed ? expand_host_name(options_.text("HostName"), subject_.host) : subject_.host;
}

/// What a criterion's patterns are tried on.
std::optional<std::string> ConfigReader::fact_for(const std::string& criterion) const {
    if (criterion == "host" || criterion == "originalhost") {
        return proto::lower(criterion == "host" ? host() : subject_.name);
    }
    if (criterion == "user" || criterion == "localuser") {
        return criterion == "user" && options_.is_set("User") ? options_.text("User") : user_.name;
    }
    if (criterion == "sessiontype") {
        const std::string type = options_.text("SessionType");
        return type != "default" ? type : subject_.command.empty() ? "shell" : "exec";
    }
    if (criterion == "tagged" || criterion == "command") {
        return criterion == "tagged" ? options_.text("Tag") : subject_.command;
    }
    return criterion == "version" ? std::optional(std::string(openssh_release)) : std::nullopt;
}

bool ConfigReader::test(const std::string& criterion, const std::string& argument) const {
    const bool may_be_empty = criterion == "tagged" || criterion == "command";
    if (argument.empty() && !may_be_empty) {
        fail("Match ", criterion, " needs a value");
    }
    if (criterion == "exec") {
        return world_.succeeds(tokens().command(argument));
    }
    if (criterion == "localnetwork") {
        return is_in_networks(world_.addresses(), argument);
    }
    const auto fact = fact_for(criterion);
    if (!fact) {
        fail("Unsupported Match attribute ", criterion);
    }
    const Strings patterns =
        proto::split(criterion.ends_with("host") ? proto::lower(argument) : argument, ",");
    return fact->empty() ? argument.empty() : proto::matches_list(patterns, *fact);
}

} // namespace client
