#include "client/commands/flags.hpp"

#include "client/system/io.hpp"

#include <CLI/CLI.hpp>

namespace client {
namespace {

/// For a description that shows the command's forms itself.
struct WithoutUsageLine : CLI::Formatter {
    std::string make_usage(const CLI::App* /*app*/, std::string /*name*/) const override { return ""; }
};

} // namespace

std::optional<int> parse_flags(const std::string& command, const std::string& description,
                               const std::vector<Flag>& flags, proto::Strings arguments) {
    CLI::App app(description, "broker " + command);
    if (proto::contains(description, "\n  broker " + command)) {
        app.formatter(std::make_shared<WithoutUsageLine>());
    }
    for (const Flag& flag : flags) {
        if (auto* const* toggle = std::get_if<bool*>(&flag.value)) {
            app.add_flag(flag.names, **toggle, flag.help);
        } else if (auto* const* text = std::get_if<std::string*>(&flag.value)) {
            app.add_option(flag.names, **text, flag.help)->type_name(flag.value_name);
        } else if (auto* const* given = std::get_if<std::optional<std::string>*>(&flag.value)) {
            const auto keep = [place = *given](const std::string& value) { *place = value; };
            app.add_option_function<std::string>(flag.names, keep, flag.help)
                ->type_name(flag.value_name)
                ->multi_option_policy(CLI::MultiOptionPolicy::TakeLast);
        } else {
            // Each use of a flag takes one value, and leaves the operands after it alone.
            app.add_option(flag.names, *std::get<proto::Strings*>(flag.value), flag.help)
                ->type_name(flag.value_name)
                ->allow_extra_args(!flag.names.starts_with('-'));
        }
    }
    try {
        std::ranges::reverse(arguments);
        app.parse(arguments);
        return std::nullopt;
    } catch (const CLI::CallForHelp&) {
        print(app.help());
        return 0;
    } catch (const CLI::ParseError& error) {
        print_error("broker: ", proto::printable(error.what()), "; see broker ", command, " --help\n");
        return 2;
    }
}

proto::Strings take_long_flags(proto::Strings& arguments, const proto::Strings& with_value) {
    proto::Strings taken;
    for (auto word = arguments.begin(); word != arguments.end() && *word != "--";) {
        const auto end = word + (proto::has(with_value, *word) && word + 1 != arguments.end() ? 2 : 1);
        if (word->starts_with("--") || *word == "-h") {
            taken.insert(taken.end(), word, end);
            word = arguments.erase(word, end);
        } else {
            ++word;
        }
    }
    return taken;
}

std::chrono::seconds duration_of(std::string_view flag, const std::string& text) {
    const auto duration = proto::parse_duration(text).value_or(std::chrono::seconds(0));
    if (duration.count() == 0) {
        proto::fail(flag, " takes a duration such as 30m or 8h, not ", text);
    }
    return duration;
}

std::vector<proto::Address> host_patterns(const proto::Strings& operands) {
    std::vector<proto::Address> patterns;
    for (const std::string& operand : operands) {
        const auto pattern = proto::Address::parse(operand);
        if (!pattern) {
            proto::fail(operand, " is not [user@]host[:port]");
        }
        patterns.push_back(*pattern);
    }
    return patterns;
}

} // namespace client
