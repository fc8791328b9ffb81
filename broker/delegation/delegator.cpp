#include "broker/delegation/delegator.hpp"

#include "broker/delegation/rsync_command.hpp"
#include "broker/log/log.hpp"

namespace broker {

using proto::cat;

struct Grant::Terms {
    Pool& pool;
    Journal& journal;
    std::shared_ptr<Caller> carrier;
    std::shared_ptr<Route> source;
    std::shared_ptr<Depot> depot;
    proto::Target source_target;
    std::vector<DelegateRule> rules;
    std::optional<proto::Delivery> delivery;
    bool spent = false;
};

namespace {

constexpr std::size_t max_transfers_per_grant = 256;

/// A call that the rules do not cover, which the source's own ssh may still serve.
struct OutsideGrant {
    std::string reason;
    std::string advice;
};

std::string rule_to_add(const Grant::Terms& terms, const proto::Address& target, bool sudo) {
    return cat("To allow it, add this to broker.toml on the controller and run `broker "
               "reload`:\n[[delegate]]\nfrom = \"",
               terms.source_target.host.name, "\"\nto = [\"", target.text(), "\"]",
               sudo ? "\nsudo = true" : "");
}

void approve_delivery(Grant::Terms& terms, const proto::Delivery& delivery, const Petition& petition,
                      TransferOrder& order) {
    if (std::exchange(terms.spent, true)) {
        proto::fail("this grant was for one connection, and has been used");
    }
    const auto command = RsyncCommand::parse(SshCall::parse(petition.arguments).command);
    order.command = command.rebuild_for_delivery(delivery.rsync_path, delivery.path, delivery.arguments);
    order.destination = {terms.pool.route_to(delivery.target), {delivery.target, terms.carrier}};
}

Task<std::optional<OutsideGrant>> approve_by_rule(Grant::Terms& terms, const Petition& petition,
                                                  TransferOrder& order) {
    SshCall call;
    std::optional<RsyncCommand> command;
    try {
        call = SshCall::parse(petition.arguments);
        command = RsyncCommand::parse(call.command);
    } catch (const proto::Failure& failure) {
        co_return OutsideGrant{
            cat(call.address.text(), call.address.host.empty() ? "" : ": ", failure.what()),
            "No rule can allow that."};
    }
    auto destination = co_await find_destination(terms.pool, *terms.carrier, terms.rules, call.address);
    if (!destination || (command->uses_sudo() && !destination->sudo_allowed)) {
        co_return OutsideGrant{cat("no [[delegate]] rule covers ", destination ? "sudo on " : "",
                                   call.address.text(), near_matches(terms.pool, call.address)),
                               rule_to_add(terms, call.address, command->uses_sudo())};
    }
    order.command = command->rebuild();
    order.destination = std::move(*destination);
    co_return std::nullopt;
}

Task<> answer(std::shared_ptr<Grant::Terms> terms, Petition petition) {
    const std::string source = terms->source->address.text();
    const std::uint32_t pid = terms->carrier->pid();
    TransferOrder order{
        petition.id, terms->source, {.target = terms->source_target, .use = Use::transfer, .pid = pid}};
    TransferResult result{proto::failure_status, "broker: the command that carried this grant has ended\n"};
    bool passed = false;
    const AtExit reply(
        [&] { passed ? void() : terms->depot->finish(petition.id, result.status, result.errors); });
    bool granted = false;
    try {
        if (terms->delivery) {
            approve_delivery(*terms, *terms->delivery, petition, order);
        } else if (const auto outside = co_await approve_by_rule(*terms, petition, order)) {
            terms->journal.failure({source, pid, "refused: " + outside->reason});
            terms->depot->pass(petition.id, cat("broker: not carried from ", source, ": ",
                                                proto::printable(outside->reason), ". ", outside->advice));
            passed = true;
            co_return;
        }
        granted = true;
        log::info("granted ", source, " an rsync with ", order.destination.route->address.text(), " for pid ",
                  pid);
        result = co_await carry_transfer(order, *terms->depot, terms->journal);
    } catch (const proto::Failure& failure) {
        terms->journal.failure({source, pid, cat(granted ? "" : "refused: ", failure.what())});
        result = {proto::failure_status, cat("broker: ", proto::printable(failure.what()), '\n')};
    }
}

/// The caller is still there to answer prompts now, and will hear of a failure before anything has run.
Task<> log_in_to(std::shared_ptr<Route> route, Demand demand) {
    co_await acquire_live(*route, demand);
}

} // namespace

Grant::Grant(std::shared_ptr<Terms> terms)
    : terms_(std::move(terms)), token_(proto::hex(random_bytes(16))), transfers_(terms_->source->lane()) {
    terms_->depot->enrol(token_, [this](Petition petition) {
        if (transfers_.size() < max_transfers_per_grant) {
            transfers_.add(answer(terms_, std::move(petition)));
        } else {
            terms_->depot->finish(petition.id, proto::failure_status, "broker: too many transfers at once\n");
        }
    });
}

Grant::~Grant() {
    terms_->depot->withdraw(token_);
}

std::string Grant::wrap(const std::string& command) const {
    return terms_->depot->wrap(command, token_);
}

void Grant::expire() {
    terms_->depot->enrol(token_, nullptr);
}

void Grant::forgo(const std::string& reason) {
    terms_->carrier->debug("No delegation: ", reason);
    terms_->depot->give_up(reason);
}

Task<std::unique_ptr<Grant>> Delegator::grant(std::shared_ptr<Caller> caller, Route& source,
                                              const proto::Run& request) {
    auto rules = pool_.settings()->rules_from(request.target.host);
    if (request.kind != proto::Run::Kind::command || (rules.empty() && !request.delivery)) {
        co_return nullptr;
    }
    const auto route = source.shared_from_this();
    if (request.delivery && request.delivery->target.reuse) {
        const auto destination = pool_.route_to(request.delivery->target);
        const Demand demand{.target = request.delivery->target, .attendant = caller, .pid = caller->pid()};
        co_await run_on(destination->lane(), log_in_to(destination, demand));
    }
    const auto depot = depots_.obtain(proto::cat(reinterpret_cast<std::uintptr_t>(&source)),
                                      [&] { return std::make_shared<Depot>(route); });
    const Demand demand{.target = request.target, .attendant = caller, .pid = caller->pid()};
    if (const auto obstacle = co_await depot->ensure_running(demand)) {
        if (request.delivery) {
            proto::fail("cannot copy from the source ", source.address.text(), ": ", *obstacle);
        }
        journal_.failure({source.address.text(), caller->pid(), "no delegation from here: " + *obstacle});
        co_return nullptr;
    }
    co_return std::make_unique<Grant>(std::make_shared<Grant::Terms>(Grant::Terms{
        pool_, journal_, caller, route, depot, request.target, std::move(rules), request.delivery}));
}

} // namespace broker
