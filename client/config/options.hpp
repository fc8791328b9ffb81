#pragma once

#include "client/config/keywords.hpp"
#include "proto/base/text.hpp"

#include <map>

namespace client {

/// A line of ssh_config, or a `-o` value.
struct Directive {
    std::string keyword; ///< as written
    std::string rest;    ///< as written

    /// Nothing for a blank line or a comment.
    static std::optional<Directive> parse(std::string_view line);

    /// The rest as words, with quotes, backslashes and a trailing comment dealt with.
    [[nodiscard]] proto::Strings words() const;
};

/// The values of ssh's keywords. The first value for each wins, and reading one gives its default otherwise.
class Options {
public:
    enum class Effect : std::uint8_t { apply, only_check };

    /// Fails, without a file or line, if the keyword or its value is bad.
    void add(const Directive& directive, Effect effect = Effect::apply);

    /// For flags: `value` is taken whole. replace() wins over an earlier value.
    void add(std::string_view keyword, const std::string& value);
    void replace(std::string_view keyword, const std::string& value);
    /// Takes over a keyword from other options, if it is set there.
    void copy(const Options& from, std::string_view keyword);
    void erase(std::string_view keyword);

    [[nodiscard]] bool is_set(std::string_view keyword) const;
    [[nodiscard]] proto::Strings all(std::string_view keyword) const;
    [[nodiscard]] std::string text(std::string_view keyword) const;
    /// Like text(), but empty for "none".
    [[nodiscard]] std::string unless_none(std::string_view keyword) const;
    [[nodiscard]] bool on(std::string_view keyword) const { return text(keyword) == "yes"; }
    [[nodiscard]] std::uint32_t number(std::string_view keyword) const;

    /// The first path given to ForwardAgent, which counts even after a `yes`.
    [[nodiscard]] const std::string& forwarded_socket() const { return forwarded_socket_; }

    /// The first option in force that only OpenSSH can honour.
    [[nodiscard]] std::optional<std::string> needs_openssh() const;

private:
    void store(const Keyword& keyword, const proto::Strings& values);
    [[nodiscard]] bool is_shut_out(const Keyword& keyword) const;

    std::map<const Keyword*, proto::Strings> values_;
    std::string forwarded_socket_;
};

} // namespace client
