#include "broker/caller/task_records.hpp"

namespace broker {
namespace {

constexpr std::size_t max_open_tasks = 4096;

} // namespace

void TaskRecords::take(const proto::TaskNote& note, const audit::Subject& session) {
    using Stage = proto::TaskNote::Stage;
    if (note.stage == Stage::begun) {
        if (open_.size() >= max_open_tasks) {
            proto::fail(proto::Cause::malformed, "over ", max_open_tasks, " tasks at once");
        }
        open_.try_emplace(note.number, "task", audit::Subject{session.origin, note.host, session.account},
                          audit::Details{{"module", note.module}, {"become_user", note.become_user}});
    } else if (auto ended = open_.extract(note.number)) {
        ended.mapped().set_bytes(note.bytes_sent, note.bytes_received);
        if (note.stage == Stage::exited) {
            ended.mapped().exit_with(note.status);
        } else if (note.stage == Stage::not_run) {
            ended.mapped().withdraw();
        }
    }
}

} // namespace broker
