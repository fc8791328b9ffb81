#include "broker/log/audit.hpp"

#include "broker/log/audit_file.hpp"
#include "broker/log/log.hpp"
#include "proto/base/locations.hpp"

#include <mutex>
#include <nlohmann/json.hpp>

namespace broker::audit {

constexpr std::string_view interrupted = "interrupted";

struct Entry::Record {
    std::string event;
    Subject subject;
    Details details;
    std::string_view result = interrupted;
    std::optional<std::uint32_t> status;
    std::uint64_t bytes_sent = 0;
    std::uint64_t bytes_received = 0;
    std::chrono::system_clock::time_point time = std::chrono::system_clock::now();
    Time since = Clock::now();
    std::string id; ///< once it is recorded as running, for the record that replaces that one
};

namespace {

using Record = Entry::Record;
using Json = nlohmann::ordered_json;
using std::chrono::milliseconds;

constexpr int format_version = 1;
constexpr Duration long_run = 1s;
constexpr std::size_t max_text_bytes = 1024;
constexpr std::string_view withdrawn = "not_run";

std::string in_utc(std::chrono::system_clock::time_point time) {
    const auto count = std::chrono::floor<milliseconds>(time.time_since_epoch()).count();
    const std::time_t seconds = count / 1000;
    std::tm parts{};
    std::array<char, 32> text{};
    const std::size_t size = std::strftime(text.data(), text.size(), "%FT%T", ::gmtime_r(&seconds, &parts));
    return proto::cat(std::string_view(text.data(), size), '.', proto::cat(1000 + count % 1000).substr(1),
                      'Z');
}

std::string line_for(const Record& record, std::string_view result) {
    Json json{{"v", format_version}, {"time", in_utc(record.time)}, {"event", record.event}};
    const auto add_text = [&](std::string_view name, const std::string& text) {
        if (!text.empty()) {
            json[std::string(name)] = text.substr(0, max_text_bytes);
        }
    };
    const Origin& origin = record.subject.origin;
    add_text("host", record.subject.host);
    add_text("alias", record.subject.alias);
    add_text("account", record.subject.account);
    if (origin.pid != 0) {
        json["pid"] = origin.pid;
    }
    add_text("program", origin.program);
    add_text("run", origin.run.text);
    for (const auto& [name, text] : record.details) {
        add_text(name, text);
    }
    json["duration_ms"] = std::chrono::floor<milliseconds>(Clock::now() - record.since).count();
    json["bytes_sent"] = record.bytes_sent;
    json["bytes_received"] = record.bytes_received;
    json["result"] = result;
    if (record.status) {
        json["status"] = *record.status;
    }
    add_text("id", record.id);
    return json.dump(-1, ' ', true, Json::error_handler_t::replace) + '\n';
}

std::string_view word_for(proto::Cause cause) {
    switch (cause) {
    case proto::Cause::denied: return "refused";
    case proto::Cause::unreachable: return "unreachable";
    case proto::Cause::needs_openssh: return "left_to_openssh";
    default: return "failed";
    }
}

struct Journal {
    std::mutex mutex;
    std::optional<AuditFile> file;
    std::list<Record> open;
    std::uint64_t ids = 0;
    std::uint64_t lost = 0;
    std::chrono::system_clock::time_point lost_since;
    std::string why_lost;

    [[nodiscard]] std::string line_for_loss() const {
        const Record loss{
            .event = "records_lost", .details = {{"count", proto::cat(lost)}}, .time = lost_since};
        return lost == 0 ? "" : line_for(loss, "failed");
    }

    void write(const Record& record, std::string_view result) {
        try {
            if (file) {
                file->append(line_for_loss() + line_for(record, result));
            }
            lost = 0;
        } catch (const proto::Failure& failure) {
            why_lost = failure.what();
            if (lost++ == 0) {
                lost_since = std::chrono::system_clock::now();
                log::warning("audit records are being lost: ", why_lost);
            }
        }
    }
};

/// Never destroyed, as other threads may still record while the process exits.
Journal& journal() {
    static auto* const only = new Journal();
    return *only;
}

} // namespace

Origin Origin::of_client(std::uint32_t pid, proto::RunId run) {
    if (const std::scoped_lock lock(journal().mutex); !journal().file) {
        return {pid, "", std::move(run)};
    }
    auto parent = proto::os::describe_process(proto::os::describe_process(static_cast<pid_t>(pid)).parent);
    if (parent.name == "sshpass") {
        parent = proto::os::describe_process(parent.parent);
    }
    return {pid, parent.name, std::move(run)};
}

void set_limit(std::uint64_t total_bytes) {
    const std::scoped_lock lock(journal().mutex);
    journal().file.reset();
    if (total_bytes > 0) {
        journal().file.emplace(proto::audit_paths(), total_bytes);
    }
}

void record(std::string_view event, const Subject& subject, Details details, std::string_view result) {
    const std::scoped_lock lock(journal().mutex);
    journal().write({std::string(event), subject, std::move(details)}, result);
}

Entry::Entry(std::string_view event, Subject subject, Details details) {
    const std::scoped_lock lock(journal().mutex);
    record_ = journal().open.insert(journal().open.end(),
                                    {std::string(event), std::move(subject), std::move(details)});
}

Entry::~Entry() {
    const std::scoped_lock lock(journal().mutex);
    if (record_->result != withdrawn || !record_->id.empty()) {
        journal().write(*record_, record_->result);
    }
    journal().open.erase(record_);
}

void Entry::set(std::string_view name, std::string value) {
    const std::scoped_lock lock(journal().mutex);
    std::erase_if(record_->details, [&](const auto& detail) { return detail.first == name; });
    record_->details.emplace_back(name, std::move(value));
}

void Entry::set_bytes(std::uint64_t sent, std::uint64_t received) {
    const std::scoped_lock lock(journal().mutex);
    record_->bytes_sent = sent;
    record_->bytes_received = received;
}

void Entry::succeed() {
    record_->result = record_->result == interrupted ? "ok" : record_->result;
}

void Entry::exit_with(std::uint32_t status) {
    const std::scoped_lock lock(journal().mutex);
    record_->result = status == 0 ? "ok" : "failed";
    record_->status = status;
}

void Entry::fail(proto::Cause cause) {
    record_->result = word_for(cause);
}

void Entry::withdraw() {
    record_->result = withdrawn;
}

void record_long_runners() {
    const std::scoped_lock lock(journal().mutex);
    for (Record& record : journal().open) {
        if (record.id.empty() && Clock::now() - record.since >= long_run) {
            record.id = proto::cat(::getpid(), '-', ++journal().ids);
            journal().write(record, "running");
        }
    }
}

std::string loss() {
    const std::scoped_lock lock(journal().mutex);
    const Journal& state = journal();
    return state.lost == 0
               ? ""
               : proto::cat(proto::count_of(state.lost, "audit record"), " lost: ", state.why_lost);
}

} // namespace broker::audit
