#include "client/audit/records.hpp"

#include "proto/base/failure.hpp"

#include <fstream>
#include <map>
#include <nlohmann/json.hpp>
#include <ranges>

namespace client {
namespace {

using Json = nlohmann::ordered_json;

constexpr int format_version = 1;
constexpr std::size_t max_line_bytes = 64 << 10;

bool is_about(const Json& record, const proto::Address& pattern) {
    const auto selects = [&](const char* name, const char* account) {
        const auto address = proto::Address::parse(record.value(account, "")).value_or(proto::Address());
        return record.contains(name) && pattern.selects(address, {record.at(name), address.host});
    };
    return selects("host", "account") || selects("alias", "account") || selects("source", "source_account");
}

class AuditReader {
public:
    explicit AuditReader(const AuditQuery& query) : query_(query) {}

    void read(const std::string& path) {
        std::ifstream file(path);
        if (!file && errno != ENOENT) {
            proto::fail_errno("cannot read ", path);
        }
        std::size_t damaged = 0;
        for (std::string line; std::getline(file, line);) {
            damaged += proto::trim(line).empty() || take(line) ? 0 : 1;
        }
        if (file.bad()) {
            proto::fail_errno("cannot read ", path);
        }
        if (damaged > 0) {
            warnings_.push_back(proto::cat(path, ": left out ", proto::count_of(damaged, "damaged line"),
                                           ", as after a crash"));
        }
    }

    AuditRecords finish() {
        std::ranges::stable_sort(kept_, {}, &Kept::time);
        AuditRecords records{.warnings = warnings_};
        for (Kept& record : kept_) {
            if (!record.line.empty()) {
                records.lines.push_back(std::move(record.line));
            }
        }
        if (newer_ > 0) {
            records.warnings.push_back(
                proto::cat("left out ", proto::count_of(newer_, "record"), " of a later release; upgrade"));
        }
        return records;
    }

private:
    struct Kept {
        std::string time;
        std::string line; ///< empty if a later record has replaced it
    };

    /// False if it is damaged.
    bool take(const std::string& line) {
        const auto is_flat = [](int depth, Json::parse_event_t, const Json&) { return depth < 2; };
        const Json record = line.size() > max_line_bytes ? Json() : Json::parse(line, is_flat, false);
        try {
            if (record.at("v").get<int>() > format_version) {
                ++newer_;
                return true;
            }
            const auto began = parse_date(record.at("time").get<std::string>());
            if (began) {
                keep_if_wanted(record, *began);
            }
            return began.has_value();
        } catch (const Json::exception&) {
            return false;
        }
    }

    void keep_if_wanted(const Json& record, Moment began) {
        const std::string time = record.at("time");
        const std::string identity = record.contains("id") ? time + record.value("id", "") : "";
        if (const auto running = running_.extract(identity)) {
            kept_[running.mapped()].line.clear();
        }
        const bool is_running = record.at("result").get<std::string>() == "running";
        const std::chrono::milliseconds duration(record.at("duration_ms").get<std::uint64_t>() %
                                                 (1ULL << 40));
        const bool is_recent = is_running || began + duration >= query_.since;
        const bool is_of_hosts =
            query_.hosts.empty() || record.at("event") == "records_lost" ||
            std::ranges::any_of(query_.hosts, [&](const auto& host) { return is_about(record, host); });
        if (is_recent && is_of_hosts) {
            if (is_running) {
                running_[identity] = kept_.size();
            }
            kept_.push_back({time, record.dump(-1, ' ', true)});
        }
    }

    const AuditQuery& query_;
    std::vector<Kept> kept_;
    std::map<std::string, std::size_t> running_; ///< where each is in `kept_`
    std::size_t newer_ = 0;
    proto::Strings warnings_;
};

} // namespace

AuditRecords read_audit(const proto::Strings& paths, const AuditQuery& query) {
    AuditReader reader(query);
    for (const std::string& path : std::views::reverse(paths)) {
        reader.read(path);
    }
    return reader.finish();
}

} // namespace client
