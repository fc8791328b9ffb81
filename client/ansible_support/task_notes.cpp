#include "client/ansible_support/task_notes.hpp"

#include "proto/base/locations.hpp"

#include <nlohmann/json.hpp>

namespace client {
namespace {

using Stage = proto::TaskNote::Stage;

constexpr std::size_t max_note_bytes = 8 << 10;

std::optional<proto::TaskNote> receive_note(int socket) {
    std::array<char, max_note_bytes> buffer{};
    const ssize_t size = ::recv(socket, buffer.data(), buffer.size(), MSG_DONTWAIT);
    if (size <= 0) {
        return std::nullopt;
    }
    const std::map<std::string, Stage> stages{{"begun", Stage::begun},
                                              {"exited", Stage::exited},
                                              {"not run", Stage::not_run},
                                              {"lost", Stage::lost}};
    const auto note = nlohmann::json::parse(buffer.data(), buffer.data() + size);
    return proto::TaskNote{note.at("number"),
                           stages.at(note.at("stage")),
                           note.value("host", ""),
                           note.value("module", ""),
                           note.value("become_user", ""),
                           note.value("status", 0U),
                           note.value("bytes_sent", std::uint64_t{0}),
                           note.value("bytes_received", std::uint64_t{0})};
}

} // namespace

std::optional<NoteSource> task_notes() {
    const auto number = proto::parse_number(proto::environment("BROKER_ANSIBLE_NOTES"));
    const int socket = static_cast<int>(number.value_or(0));
    int type = 0;
    socklen_t size = sizeof type;
    // A user's wrapper script may have closed it.
    if (!number || ::getsockopt(socket, SOL_SOCKET, SO_TYPE, &type, &size) != 0 || type != SOCK_DGRAM) {
        return std::nullopt;
    }
    return NoteSource{socket, [socket] { return receive_note(socket); }};
}

} // namespace client
