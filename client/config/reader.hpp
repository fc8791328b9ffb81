#pragma once

#include "client/config/tokens.hpp"

#include <functional>

namespace client {

/// The OpenSSH whose options we take, for `Match version` and `-V`.
constexpr std::string_view openssh_release = "OpenSSH_10.5p1";

/// One pass over ssh_config files, for one destination: Host, Match and Include, by OpenSSH's rules.
class ConfigReader {
public:
    static constexpr int max_include_depth = 16;
    static constexpr std::size_t max_files = 4096;
    static constexpr std::size_t max_total_bytes = 16 << 20;

    enum class Origin : std::uint8_t { user, system };

    struct Subject {
        std::string host; ///< as typed; in the final pass, the HostName
        std::string name; ///< as typed
        bool final_pass = false;
        std::string command; ///< from the command line
    };

    /// What the text may reach for. Replaced in tests and under the fuzzer.
    struct World {
        /// Nothing if the file is missing.
        std::function<std::optional<std::string>(const std::string& path, bool check_owner)> read;
        std::function<proto::Strings(const std::string& pattern)> glob;
        std::function<bool(const std::string& command)> succeeds;
        std::function<proto::Strings()> addresses = [] { return proto::Strings(); };
        std::function<void(const std::string& text)> warn = [](const std::string&) {};

        static World real();
    };

    ConfigReader(Options& options, const LocalUser& user, Subject subject, World world = World::real())
        : options_(options), user_(user), subject_(std::move(subject)), world_(std::move(world)) {}

    /// False if the file is missing. Fails with the file and line.
    bool read_file(const std::string& path, Origin origin, bool check_owner);

    /// The user's file, and then the system's.
    void read_usual_files();

    /// A `Match final` has asked for a second pass.
    [[nodiscard]] bool wants_final_pass() const { return wants_final_pass_; }

private:
    struct Scope {
        Origin origin;
        int depth = 0;
        bool reachable = true; ///< false in a file that an inactive block includes
        bool active = true;
    };

    bool read_file(const std::string& path, Scope scope, bool check_owner);
    void include(const proto::Strings& patterns, const Scope& scope, const std::string& place);
    bool match(const proto::Strings& words, bool reachable);
    [[nodiscard]] bool test(const std::string& criterion, const std::string& argument) const;
    [[nodiscard]] std::optional<std::string> fact_for(const std::string& criterion) const;
    [[nodiscard]] std::string host() const;
    [[nodiscard]] Tokens tokens() const { return {options_, user_, host(), subject_.name, host()}; }

    Options& options_;
    const LocalUser& user_;
    Subject subject_;
    World world_;
    std::size_t files_ = 0;
    std::size_t bytes_ = 0;
    bool wants_final_pass_ = false;
};

} // namespace client
