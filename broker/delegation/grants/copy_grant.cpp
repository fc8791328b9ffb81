#include "broker/delegation/grants/copy_grant.hpp"

#include "broker/pool/current_login.hpp"

namespace broker {
namespace {

constexpr std::string_view placeholder_prefix = "ssh-broker-copy-";
constexpr std::size_t name_bytes = 16;

Task<> check_target(const TransferTarget& target) {
    const auto lease = co_await acquire_live(*target.route, target.acquisition);
    if (!lease->may_forward()) {
        throw proto::Failure(proto::Cause::denied,
                             proto::cat("the host key of ", target.route->address.text(), " has changed"),
                             {proto::Hint::Kind::host_key_changed});
    }
}

/// Marks the questions of the source's login, which the target's password must not answer.
class SourcePrompter : public NoPrompter {
public:
    SourcePrompter(const std::shared_ptr<Caller>& caller, const proto::Target& source)
        : NoPrompter(caller), caller_(caller), brings_password_(source.brings_password) {}

    [[nodiscard]] bool brings_password() const override { return brings_password_; }

    Task<std::optional<Secret>> ask(proto::Prompt prompt) override {
        prompt.for_source = true;
        std::optional<Secret> answer;
        if (const auto caller = caller_.lock()) {
            answer = co_await caller->ask(prompt);
        }
        co_return answer;
    }

private:
    std::weak_ptr<Caller> caller_;
    bool brings_password_;
};

Task<> await_end_of_input(Caller& caller) {
    while (!caller.inbox().input_ended) {
        co_await caller.changed().wait();
    }
}

Task<> run_shared(std::shared_ptr<HelpedCopy> copy) {
    co_await copy->run();
}

} // namespace

CopyGrant::CopyGrant(const proto::GrantRequest& request, TransferTarget far_end,
                     std::optional<Secret> sudo_password)
    : placeholder(proto::cat(placeholder_prefix, proto::hex(random_bytes(name_bytes)))),
      target(std::move(far_end)), has_remote_source_(request.source.has_value()),
      permit_{request.program, request.path, proto::RsyncArguments::parse(request.options),
              request.direction},
      sudo_password_(std::move(sudo_password)), sudo_password_name_(request.sudo_password_name) {}

void CopyGrant::approve(std::string_view command, TransferOrder& order) const {
    if (ended_) {
        proto::fail("this grant has ended");
    }
    const std::string arguments = RsyncCommand::parse(command).arguments_under(permit_);
    order.target = target;
    order.reports_status = false; // the holder's result must read as it does without us
    order.uses_sudo = SudoDialogue::suits(permit_.program);
    order.command = permit_.program + arguments;
    if (order.uses_sudo && sudo_password_) {
        const auto& dialogue =
            order.sudo_dialogue.emplace(*sudo_password_, sudo_password_name_, target.route->address.text());
        order.command = dialogue.wrap(permit_.program) + arguments;
    }
    if (has_remote_source_) {
        order.helper = TargetHelper::for_permit(permit_, arguments, order.sudo_dialogue);
    }
}

Task<proto::GrantEnded> CopyGrants::serve(std::shared_ptr<Caller> caller, Route& target,
                                          const proto::GrantRequest& request) {
    check_sendable("the command", request.program + request.path);
    TransferTarget far_end{target.shared_from_this(), AcquireRequest::of(caller, request.target)};
    // Without us, the source's ssh would log in anew.
    co_await retire_outdated_logins(target, far_end.acquisition);
    co_await check_target(far_end);
    if (request.target.reuse) {
        // The route remembers the password now. After a logout, nothing may bring it back unasked.
        far_end.acquisition.prompter = std::make_shared<NoPrompter>(caller);
    }
    std::optional<Secret> sudo_password;
    if (!request.sudo_password_name.empty()) {
        const proto::Prompt prompt{proto::Prompt::Kind::sudo, request.sudo_password_name};
        sudo_password = co_await caller->ask(prompt);
    }
    auto grant = std::make_shared<CopyGrant>(request, far_end, sudo_password);
    const AtExit end([&] { grant->end(); });
    if (request.source) {
        co_return co_await serve_source(caller, grant, request);
    }
    by_placeholder_.obtain(grant->placeholder, [&] { return grant; });
    caller->send(proto::Granted{grant->placeholder});
    co_await await_end_of_input(*caller);
    co_return proto::GrantEnded();
}

Task<proto::GrantEnded> CopyGrants::serve_source(std::shared_ptr<Caller> caller,
                                                 std::shared_ptr<CopyGrant> grant,
                                                 const proto::GrantRequest& request) {
    const proto::Target source = request.source.value_or(proto::Target());
    const HelpedCopy::Plan plan{
        .source = services_.pool.route_to(source),
        .target = grant->target,
        .about = describe_copy(source, request.target, request.path, caller->pid(), request.direction),
        .source_side = request.source_side,
        .approve = std::bind_front(&CopyGrant::approve, grant),
        .caller = caller};
    const AcquireRequest acquisition{.target = source,
                                     .prompter = std::make_shared<SourcePrompter>(caller, source),
                                     .use = Use::transfer,
                                     .pid = caller->pid()};
    std::shared_ptr<HelpedCopy> copy;
    proto::Granted granted;
    try {
        auto adding =
            SourceHelper::add_copy(services_.helpers, plan.source, acquisition, request.source_side.python);
        SourceHelper::Port port = co_await run_on(plan.source->executor(), std::move(adding));
        copy = std::make_shared<HelpedCopy>(services_, plan, std::move(port));
        granted.word = co_await copy->open();
    } catch (const proto::Failure& failure) {
        proto::fail(source.name_for_people(), " cannot run the helper: ", failure.what());
    }
    caller->send(granted);
    const Job running(caller->executor(), run_shared(copy));
    co_await await_end_of_input(*caller);
    const TransferResult* result = copy->result();
    proto::GrantEnded ended{result != nullptr ? result->failure.value_or("") : copy->how_far(), copy->note()};
    co_return ended;
}

std::shared_ptr<CopyGrant> CopyGrants::named_in(const proto::Run& request) const {
    if (request.kind != proto::Run::Kind::command || !request.command.starts_with(placeholder_prefix)) {
        return nullptr;
    }
    return by_placeholder_.find(request.command.substr(0, placeholder_prefix.size() + 2 * name_bytes));
}

} // namespace broker
