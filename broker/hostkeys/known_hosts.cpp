#include "broker/hostkeys/known_hosts.hpp"

#include "broker/crypto/crypto.hpp"
#include "broker/hostkeys/public_key.hpp"
#include "proto/base/failure.hpp"
#include "proto/base/pattern.hpp"

#include <map>

namespace broker {
namespace {

/// These two bound the index that a file can cause. The shortest real key, Ed25519, takes 68 letters.
constexpr std::size_t min_key_letters = 64;
constexpr std::ptrdiff_t max_indexed_names = 3;

struct Fields {
    KnownHost::Marker marker = KnownHost::Marker::none;
    std::string_view names;
    std::string_view type;
    std::string_view key;
};

std::optional<Fields> fields_of(std::string_view line) {
    const auto next = [&] { return proto::take_word(line, " \t"); };
    Fields fields{.names = next()};
    if (fields.names.starts_with('@')) {
        const std::string marker = proto::lower(fields.names);
        if (marker != "@revoked" && marker != "@cert-authority") {
            return std::nullopt;
        }
        fields.marker = marker == "@revoked" ? KnownHost::Marker::revoked : KnownHost::Marker::authority;
        fields.names = next();
    }
    fields.type = next();
    fields.key = next();
    const bool is_entry = !fields.names.starts_with('#') && fields.key.size() >= min_key_letters;
    return is_entry ? std::optional(fields) : std::nullopt;
}

bool names_host(std::string_view names, const std::string& name) {
    if (names.starts_with(HashedName::prefix)) {
        const auto hashed = HashedName::parse(names);
        return hashed && hashed->matches(name);
    }
    bool matched = false;
    while (!names.empty()) {
        const std::string pattern = proto::lower(proto::take_word(names, ","));
        if (pattern.starts_with('!') && proto::matches(pattern.substr(1), name)) {
            return false;
        }
        matched = matched || proto::matches(pattern, name);
    }
    return matched;
}

std::size_t hash_of(const std::string& name) {
    return std::hash<std::string>()(name);
}

/// Calls `visit` with each line that has one of these keys, and its fields.
template <class Visit>
void for_lines_with(std::string_view text, const proto::Strings& keys, Visit visit) {
    proto::Strings encoded;
    std::ranges::transform(keys, std::back_inserter(encoded), to_base64);
    for (proto::Lines lines(text, "known_hosts"); const auto line = lines.next();) {
        if (const auto fields = fields_of(*line); fields && proto::has(encoded, fields->key)) {
            visit(*line, *fields);
        }
    }
}

} // namespace

std::vector<std::pair<std::size_t, std::size_t>> find_lines(std::string_view text, const std::string& name,
                                                            const proto::Strings& keys) {
    std::vector<std::pair<std::size_t, std::size_t>> found;
    for_lines_with(text, keys, [&](std::string_view line, const Fields& fields) {
        const auto start = static_cast<std::size_t>(line.data() - text.data());
        if (fields.marker == KnownHost::Marker::none && names_host(fields.names, name)) {
            found.emplace_back(start, std::min(text.find('\n', start), text.size() - 1) + 1 - start);
        }
    });
    return found;
}

bool lists_for_other_host(std::string_view text, const std::string& name, const proto::Strings& keys) {
    bool found = false;
    for_lines_with(text, keys, [&](std::string_view /*line*/, const Fields& fields) {
        found = found || !names_host(fields.names, name);
    });
    return found;
}

void KnownHosts::update(std::string text) {
    const bool only_grew = text_.ends_with('\n') && text.starts_with(text_);
    if (!only_grew) {
        *this = KnownHosts(path_);
    }
    static_cast<void>(proto::Lines(text, path_)); // refuses UTF-16 before anything is kept
    index_from(std::exchange(text_, std::move(text)).size());
}

void KnownHosts::append(std::string_view lines, const std::string& name) {
    const std::size_t hashed_before = hashed_.size();
    if (text_.ends_with('\n')) {
        text_ += lines;
        index_from(text_.size() - lines.size());
        for (; !name.empty() && hashed_.size() > hashed_before; hashed_.pop_back()) {
            by_name_hash_.emplace(hash_of(name), hashed_.back().line);
        }
    } else {
        update(proto::cat(text_, lines));
    }
}

std::string_view KnownHosts::text_of(Line line) const {
    return std::string_view(text_).substr(line.offset, line.size);
}

void KnownHosts::index_from(std::size_t offset) {
    // From the line end before, so that the new text is not taken for the start of a file.
    proto::Lines lines(std::string_view(text_).substr(offset == 0 ? 0 : offset - 1), path_);
    if (offset > 0) {
        lines.next();
    }
    while (const auto line = lines.next()) {
        ++line_count_;
        if (line->size() > min_key_letters) {
            index({static_cast<std::uint32_t>(line->data() - text_.data()),
                   static_cast<std::uint32_t>(line->size()), line_count_});
        }
    }
}

void KnownHosts::index(Line line) {
    const auto fields = fields_of(text_of(line));
    if (!fields) {
        return;
    }
    if (fields->names.starts_with(HashedName::prefix)) {
        if (const auto name = HashedName::parse(fields->names)) {
            hashed_.push_back({.line = line, .name = *name});
        }
    } else if (proto::has_wildcard(fields->names) ||
               std::ranges::count(fields->names, ',') >= max_indexed_names) {
        patterns_.push_back(line);
    } else {
        for (const auto& name : proto::split(proto::lower(fields->names), ",")) {
            by_name_hash_.emplace(hash_of(name), line);
        }
    }
}

/// Files the patterns and hashed names that match under `name`, beside the plain ones.
void KnownHosts::search(const std::string& name) {
    Progress& tried = searched_[name];
    for (; tried.patterns < patterns_.size(); ++tried.patterns) {
        if (const Line line = patterns_[tried.patterns]; names_host(fields_of(text_of(line))->names, name)) {
            by_name_hash_.emplace(hash_of(name), line);
        }
    }
    for (; tried.hashed < hashed_.size(); ++tried.hashed) {
        if (HashedLine& hashed = hashed_[tried.hashed]; !hashed.identified && hashed.name.matches(name)) {
            hashed.identified = true;
            by_name_hash_.emplace(hash_of(name), hashed.line);
        }
    }
}

std::vector<KnownHost> KnownHosts::find(const std::string& name) {
    search(name);
    std::map<std::uint32_t, Line> in_order;
    for (auto [entry, end] = by_name_hash_.equal_range(hash_of(name)); entry != end; ++entry) {
        in_order.emplace(entry->second.number, entry->second);
    }
    std::vector<KnownHost> found;
    for (const auto& [number, line] : in_order) {
        const Fields fields = *fields_of(text_of(line));
        auto key = parse_public_key(proto::lower(fields.type), fields.key);
        if (key && support_for(*key) != KeySupport::none && names_host(fields.names, name)) {
            found.push_back(
                {fields.marker, std::move(*key), proto::cat(path_, ':', number), std::string(fields.names)});
        }
    }
    return found;
}

std::string known_hosts_line(const std::string& name, std::string_view key, NameStyle style) {
    if (!proto::is_made_of(name, "._-:[]%@+/") || name.starts_with('@')) {
        proto::fail("the name ", name, " cannot stand in known_hosts");
    }
    return proto::cat(style == NameStyle::hashed ? HashedName::make(name) : name, ' ', key_type(key), ' ',
                      to_base64(key), '\n');
}

} // namespace broker
