#include "broker/delegation/grants/copy_grant.hpp"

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

} // namespace

CopyGrant::CopyGrant(const proto::GrantRequest& request, TransferTarget far_end,
                     std::optional<Secret> sudo_password)
    : names{proto::cat(placeholder_prefix, proto::hex(random_bytes(name_bytes))),
            proto::hex(random_bytes(name_bytes))},
      target(std::move(far_end)), as_other_user(request.as_other_user),
      source_route_(request.source ? std::optional(request.source->route_key()) : std::nullopt),
      permit_{request.program, request.path, proto::RsyncArguments::parse(request.options),
              request.direction},
      sudo_password_(std::move(sudo_password)), sudo_password_name_(request.sudo_password_name) {}

void CopyGrant::approve(std::string_view command, TransferOrder& order) {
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
    if (!is_local()) {
        order.helper = TargetHelper::for_permit(permit_, arguments, order.sudo_dialogue);
    }
}

void CopyGrant::note_obstacle(std::string reason) {
    const std::scoped_lock lock(mutex_);
    obstacle_ = std::move(reason);
}

std::string CopyGrant::obstacle() const {
    const std::scoped_lock lock(mutex_);
    return obstacle_;
}

Task<proto::GrantEnded> CopyGrants::serve(std::shared_ptr<Caller> caller, Route& target,
                                          const proto::GrantRequest& request) {
    check_sendable("the command", request.program + request.path);
    TransferTarget far_end{target.shared_from_this(), AcquireRequest::of(caller, request.target)};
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
    by_placeholder_.obtain(grant->names.placeholder, [&] { return grant; });
    const AtExit end([&] { grant->end(); });
    caller->send(grant->names);
    while (!caller->inbox().input_ended) {
        co_await caller->changed().wait();
    }
    co_return proto::GrantEnded{grant->obstacle()};
}

std::shared_ptr<CopyGrant> CopyGrants::named_in(const proto::Run& request) const {
    const auto at = request.command.rfind(placeholder_prefix);
    if (request.kind != proto::Run::Kind::command || at == std::string::npos) {
        return nullptr;
    }
    return by_placeholder_.find(request.command.substr(at, placeholder_prefix.size() + 2 * name_bytes));
}

} // namespace broker
