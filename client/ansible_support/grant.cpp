#include "proto/grant.hpp"
#include "client/ansible_support/calls.hpp"
#include "client/ansible_support/inventory_host.hpp"
#include "client/ansible_support/plugin_commands.hpp"
#include "client/system/io.hpp"
#include "proto/base/os.hpp"

#include <nlohmann/json.hpp>

namespace client {
namespace {

using Json = nlohmann::json;

constexpr std::size_t max_order_bytes = 1 << 20;

/// What the plugin asks for.
struct GrantOrder {
    std::optional<InventoryHost> source; ///< none for the controller
    InventoryHost target;
    bool asks_for_rule = false;
    std::string sudo_password;
    proto::GrantRequest request; ///< without its hosts
};

GrantOrder read_order() {
    std::string line;
    std::array<char, 4096> buffer{};
    while (!line.ends_with('\n')) {
        const std::size_t count = read_some(STDIN_FILENO, buffer.data(), buffer.size());
        if (count == 0 || line.size() > max_order_bytes) {
            proto::fail("the request for a grant is not one line of at most ", max_order_bytes, " bytes");
        }
        line.append(buffer.data(), count);
    }
    try {
        const Json json = Json::parse(line);
        GrantOrder order{.target = InventoryHost::parse(json.at("target").dump()),
                         .asks_for_rule = json.value("asks_for_rule", false),
                         .sudo_password = json.at("sudo_password")};
        if (json.contains("source")) {
            order.source = InventoryHost::parse(json["source"].dump());
        }
        order.request = {.direction = json.at("pull") ? proto::Direction::pull : proto::Direction::push,
                         .path = json.at("path"),
                         .program = json.at("program"),
                         .options = json.at("options"),
                         .sudo_password_name = order.sudo_password.empty() ? "" : "the become password",
                         .source_side = {json.value("may_link", true), json.value("python", ""),
                                         json.value("user", ""), json.value("paths", proto::Strings())}};
        return order;
    } catch (const Json::exception&) {
        // The library's message could quote a password.
        proto::fail("the request for a grant cannot be read");
    }
}

void reply(const Json& json) {
    print(json.dump(-1, ' ', false, Json::error_handler_t::replace), '\n');
}

class GrantHolder {
public:
    void run() {
        try {
            hold(read_order());
        } catch (const proto::Failure& failure) {
            const bool is_rejected = gave_password_ && failure.cause() == proto::Cause::denied;
            const bool is_suspect = failure.hint().kind == proto::Hint::Kind::host_key_changed;
            reply({{"outcome", is_rejected || is_suspect ? "refused" : "unavailable"},
                   {"reason", proto::printable(is_rejected ? failure.reason()
                                                           : advice_for_play(failure, target_name_))}});
        }
    }

private:
    void hold(GrantOrder order) {
        proto::GrantRequest& request = order.request;
        target_name_ = order.target.name;
        request.target = order.target.target();
        request.source = order.source ? std::optional(order.source->target()) : std::nullopt;
        if (order.asks_for_rule) {
            const proto::RuleQuery query{request.source.value_or(proto::Target()).host, request.target};
            reply({{"is_ruled", Conversation(query, {}).await<proto::RuleAnswer>().covered}});
            return;
        }
        // Our stderr is the play's terminal, if it has one, and is for progress only.
        Options quiet;
        quiet.add("LogLevel", "FATAL");
        Conversation conversation(request, Reporter(quiet));
        conversation.ask_with([&](const proto::Prompt& prompt) { return answer(order, prompt); });
        reply({{"outcome", "granted"}, {"word", conversation.await<proto::Granted>().word}});
        serve_until_input_ends(conversation);
        conversation.link().send(proto::FrameType::input_end, {});
        const auto ended = conversation.await<proto::GrantEnded>();
        reply({{"loss", proto::printable(ended.loss)}, {"note", proto::printable(ended.note)}});
    }

    std::optional<std::string> answer(const GrantOrder& order, const proto::Prompt& prompt) {
        if (prompt.kind == proto::Prompt::Kind::sudo) {
            return order.sudo_password;
        }
        if (prompt.for_source) {
            return order.source ? order.source->answer(prompt) : std::nullopt;
        }
        auto password = order.target.answer(prompt);
        gave_password_ = gave_password_ || password;
        return password;
    }

    /// With BROKER_REUSE=no, the transfer logs in for itself, and may ask.
    static void serve_until_input_ends(Conversation& conversation) {
        DaemonLink& link = conversation.link();
        while (true) {
            std::array<pollfd, 2> wanted{{{STDIN_FILENO, POLLIN, 0}, link.interest()}};
            proto::os::poll(wanted, -1);
            if (wanted[0].revents != 0) {
                return;
            }
            link.on_ready(wanted[1].revents);
            while (const auto frame = link.next_frame()) {
                conversation.handle(*frame);
            }
            link.flush();
        }
    }

    std::string target_name_;
    bool gave_password_ = false;
};

} // namespace

int record_handover_main(const proto::Strings& arguments) {
    const proto::Handover note{arguments.at(0), arguments.at(1), arguments.at(2),
                               proto::RunId::from_environment()};
    call_daemon(proto::to_frame(note)).await_frame();
    return 0;
}

int grant_main(const proto::Strings& /*arguments*/) {
    proto::os::forbid_inspection();
    static_cast<void>(std::signal(SIGTTOU, SIG_IGN));
    GrantHolder().run();
    return 0;
}

} // namespace client
