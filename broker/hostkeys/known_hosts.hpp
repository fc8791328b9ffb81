#pragma once

#include "broker/hostkeys/hashed_name.hpp"
#include "proto/base/text.hpp"

#include <deque>
#include <unordered_map>

namespace broker {

/// One line of a known_hosts file that is about the host in question.
struct KnownHost {
    enum class Marker : std::uint8_t { none, revoked, authority };
    Marker marker = Marker::none;
    std::string key;
    std::string where; ///< "file:line"
    std::string names; ///< the line's own list, as it is written
};

/// The text of one known_hosts file, indexed by name. Lines that make no sense are skipped, as in OpenSSH.
/// It does no I/O.
class KnownHosts {
public:
    /// `path` is only for messages.
    explicit KnownHosts(std::string path) : path_(std::move(path)) {}

    /// Takes the file's present text. If lines were only added, only those are read.
    void update(std::string text);
    /// If `name` is given, the lines are for that host, so that no other name need be tried against their
    /// hashes.
    void append(std::string_view lines, const std::string& name = "");
    [[nodiscard]] std::size_t size() const { return text_.size(); }

    /// The lines for `name`, which is "host" or "[host]:port". The first search for a name tries it against
    /// every pattern and hashed name. Later ones try only the lines added since.
    std::vector<KnownHost> find(const std::string& name);
    [[nodiscard]] bool has_searched_for(const std::string& name) const { return searched_.contains(name); }

private:
    struct Line {
        std::uint32_t offset = 0;
        std::uint32_t size = 0;
        std::uint32_t number = 0;
    };
    struct HashedLine {
        Line line;
        bool identified = false; ///< a name has matched it, so no other will
        HashedName name;
    };
    /// How many of each kind of line a name has been tried against.
    struct Progress {
        std::size_t patterns = 0;
        std::size_t hashed = 0;
    };

    void index_from(std::size_t offset);
    void index(Line line);
    void search(const std::string& name);
    [[nodiscard]] std::string_view text_of(Line line) const;

    std::string path_;
    std::string text_;
    std::uint32_t line_count_ = 0;
    std::unordered_multimap<std::size_t, Line> by_name_hash_;
    std::vector<Line> patterns_;
    std::deque<HashedLine> hashed_;
    std::unordered_map<std::string, Progress> searched_;
};

/// Where the plain lines that give `name` one of these keys start in a file's text, and their sizes.
std::vector<std::pair<std::size_t, std::size_t>> find_lines(std::string_view text, const std::string& name,
                                                            const proto::Strings& keys);

/// Whether a file's text gives one of these keys to a host other than `name`.
bool lists_for_other_host(std::string_view text, const std::string& name, const proto::Strings& keys);

enum class NameStyle : std::uint8_t { plain, hashed };

/// A line to add to known_hosts. Fails if the name would vouch for other hosts too.
std::string known_hosts_line(const std::string& name, std::string_view key, NameStyle style);

} // namespace broker
