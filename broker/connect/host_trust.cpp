#include "broker/connect/host_trust.hpp"

#include "broker/hostkeys/key_update.hpp"
#include "broker/hostkeys/public_key.hpp"
#include "broker/log/log.hpp"

namespace broker {
namespace {

constexpr Duration key_update_timeout = 10s;

/// sshd names its keys before it answers anything, so an answer to a request means that it will not.
Task<std::string> await_announcement(Connection& connection) {
    const auto answered = std::make_shared<bool>(false);
    connection.channels().request("keepalive@openssh.com", {}, [answered](auto) { *answered = true; });
    const auto& announced = connection.channels().announced_host_keys();
    for (const Time deadline = Clock::now() + key_update_timeout;
         !announced && !*answered && Clock::now() < deadline;) {
        co_await connection.await_change(deadline);
    }
    co_return announced.value_or("");
}

Task<std::string> request_proof(Connection& connection, const proto::Strings& keys) {
    proto::Writer listed;
    for (const std::string& key : keys) {
        listed.string(key);
    }
    const auto reply = std::make_shared<std::optional<std::string>>();
    connection.channels().request(
        host_key_proof_request, listed.bytes(),
        [reply](std::optional<std::string_view> data) { *reply = data.value_or(""); });
    for (const Time deadline = Clock::now() + key_update_timeout; !*reply && Clock::now() < deadline;) {
        co_await connection.await_change(deadline);
    }
    co_return reply->value_or("");
}

std::string summary_of(const KeyUpdate& update) {
    std::string text;
    for (const std::string& key : update.new_keys()) {
        text += proto::cat("Learned new hostkey: ", key_label(key), ' ', fingerprint(key), '\n');
    }
    for (const std::string& key : update.old_keys()) {
        text += proto::cat("Deprecating obsolete hostkey: ", key_label(key), ' ', fingerprint(key), '\n');
    }
    return text;
}

Task<bool> is_update_wanted(const KeyUpdate& update, const proto::Host& host, Prompter& caller) {
    if (host.trust.updates != proto::KeyUpdates::ask || host.authentication.batch_mode) {
        co_return host.trust.updates == proto::KeyUpdates::yes;
    }
    const proto::Prompt prompt{proto::Prompt::Kind::confirmation,
                               summary_of(update) + "Accept updated hostkeys? (yes/no): "};
    const auto answer = co_await caller.ask(prompt);
    co_return answer&& proto::lower(proto::trim(answer->view())) == "yes";
}

} // namespace

Task<std::string> run_known_hosts_command(Prompter& caller, const HostKeyCheck& check, std::string key) {
    const proto::LocalOperation operation{proto::LocalOperation::Kind::run, check.command_for(key)};
    if (operation.words.empty()) {
        co_return "";
    }
    const proto::LocalResult result = co_await caller.perform(operation);
    if (!result.error.empty()) {
        throw proto::Failure(proto::Cause::denied, "KnownHostsCommand failed: " + result.error,
                             {proto::Hint::Kind::check_host_key});
    }
    co_return result.output;
}

Task<> update_host_keys(Connection& connection, const proto::Host& host, const std::string& name,
                        Prompter& caller, KnownHostsCache& files) {
    try {
        const std::string announcement = co_await await_announcement(connection);
        KeyUpdate update(host, name, announcement, files);
        if (!update.new_keys().empty()) {
            const std::string signatures = co_await request_proof(connection, update.new_keys());
            if (signatures.empty()) {
                proto::fail("the server did not prove that it holds them");
            }
            const Negotiated& agreed = connection.negotiated();
            update.check_proof(signatures, agreed.session_id, agreed.host_key_algorithm);
        }
        if (update.is_empty()) {
            co_return;
        }
        if (const bool is_wanted = co_await is_update_wanted(update, host, caller); is_wanted) {
            update.apply();
            log::info("updated the keys of ", host.endpoint.address().text(),
                      " in known_hosts: ", update.new_keys().size(), " added, ", update.old_keys().size(),
                      " removed");
        }
    } catch (const proto::Failure& failure) {
        caller.tell(proto::Notice::Level::error,
                    proto::cat("Warning: the keys of ", name, " were not updated: ", failure.what()));
    }
}

} // namespace broker
