#include "client/audit/records.hpp"

#include <nlohmann/json.hpp>

namespace client {
namespace {

using proto::cat;

/// A wider cell pushes the rest of its own line, and no other.
constexpr std::size_t max_column_width = 72;

class Fields {
public:
    explicit Fields(const std::string& line) : json_(nlohmann::json::parse(line)) {}

    /// Between the two texts, unless it is missing.
    [[nodiscard]] std::string text(const char* name, std::string_view before = "",
                                   std::string_view after = "") const {
        const auto found = json_.find(name);
        if (found == json_.end()) {
            return "";
        }
        return cat(before, found->is_string() ? found->get<std::string>() : found->dump(), after);
    }

    [[nodiscard]] std::uint64_t number(const char* name) const {
        return proto::parse_number(text(name)).value_or(0);
    }

private:
    nlohmann::json json_;
};

std::string what_happened(const Fields& record) {
    const std::string event = record.text("event");
    const std::string secret = record.text("secret").empty() ? "password" : record.text("secret");
    if (event == "copy") {
        return cat("copy ", record.text("path", "", " "),
                   record.text("direction") == "pull" ? "to " : "from ", record.text("source"),
                   record.text("way", ", "));
    }
    if (event == "password_remembered" || event == "password_forgotten") {
        return secret + (event == "password_remembered" ? " remembered" : " forgotten");
    }
    if (event == "password_used" || event == "password_handed_over") {
        return event == "password_used" ? "password used for " + record.text("for")
                                        : "password handed to " + record.text("source");
    }
    if (event == "refusal") {
        return "copy that " + record.text("source") + " asked for";
    }
    if (event == "records_lost") {
        return record.text("count") + " records lost";
    }
    if (event == "fallback" || event == "sftp" || event == "worker") {
        return event == "fallback" ? "call left to OpenSSH" : event;
    }
    return cat(event, record.text("method", " by "), record.text("via", " via "), record.text("command", " "),
               record.text("forward", " "), record.text("module", " "), record.text("become_user", " as "));
}

std::string how_long(const Fields& record) {
    const std::uint64_t count = record.number("duration_ms");
    const std::chrono::seconds seconds(count / 1000);
    return count == 0 ? "" : count < 10'000 ? cat(count, " ms") : proto::format_duration(seconds);
}

proto::Strings row_for(const Fields& record) {
    const std::uint64_t bytes = record.number("bytes_sent") + record.number("bytes_received");
    proto::Strings row{format_moment(parse_date(record.text("time")).value_or(Moment())),
                       record.text("host"),
                       record.text("account"),
                       what_happened(record),
                       record.number("status") == 0 ? record.text("result") : record.text("status", "exit "),
                       how_long(record),
                       bytes == 0 ? "" : proto::format_bytes(bytes),
                       record.text("program", "", " ") + record.text("pid"),
                       record.text("run")};
    for (std::string& cell : row) {
        cell = cell.empty() ? "-" : proto::printable(cell);
    }
    return row;
}

} // namespace

std::string audit_table(const proto::Strings& lines) {
    std::vector<proto::Strings> rows{
        {"TIME", "HOST", "ACCOUNT", "WHAT", "RESULT", "TOOK", "BYTES", "CALLER", "RUN"}};
    std::ranges::transform(lines, std::back_inserter(rows),
                           [](const auto& line) { return row_for(Fields(line)); });
    std::vector<std::size_t> widths(rows.front().size());
    for (const proto::Strings& row : rows) {
        for (std::size_t column = 0; column < row.size(); ++column) {
            widths[column] = std::max(widths[column], std::min(row[column].size(), max_column_width));
        }
    }
    std::string table;
    for (proto::Strings& row : rows) {
        for (std::size_t column = 0; column + 1 < row.size(); ++column) {
            row[column].resize(std::max(row[column].size(), widths[column]), ' ');
        }
        table += proto::join(row, "  ") + '\n';
    }
    return table;
}

} // namespace client
