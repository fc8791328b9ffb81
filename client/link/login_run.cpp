#include "client/link/login_run.hpp"

#include "client/system/io.hpp"

namespace client {

using proto::cat;

namespace {

std::string describe_term(std::chrono::seconds hold, std::optional<std::chrono::seconds> expires) {
    if (expires && *expires <= hold) {
        return "held until it expires in " + proto::format_duration(*expires);
    }
    return cat("held until unused for ", proto::format_duration(hold),
               expires ? ", and expires in " + proto::format_duration(*expires) : "");
}

} // namespace

std::string explain_login_failure(const proto::Failure& failure) {
    switch (failure.hint().kind) {
    case proto::Hint::Kind::give_password:
        return failure.reason() + "; it wants a password, typed on a terminal";
    case proto::Hint::Kind::give_code: return failure.reason() + "; it wants a code, typed on a terminal";
    default: return failure.what();
    }
}

std::string LoginRun::log_in(const proto::Target& target, const Reporter& reporter,
                             const Conversation::Asker& asker) const {
    if (!target.reuse) {
        proto::fail("with BROKER_REUSE=no, nothing would be held");
    }
    Conversation conversation(proto::Login{target, hold_, expires_}, reporter);
    bool was_asked = false;
    conversation.ask_with([&](const proto::Prompt& prompt) {
        was_asked = was_asked || !prompt.for_jump_host;
        return asker(prompt);
    });
    const auto done = conversation.await<proto::LoggedIn>();
    const std::string hold = describe_term(hold_, done.expires);
    if (done.was_held) {
        return cat(target.describe(), ": already held (by ", done.methods, "), so nothing was checked; now ",
                   hold);
    }
    return cat(target.describe(), ": logged in by ", done.methods, ", ", hold,
               answerer_.has_password() && !was_asked
                   ? "; the given password was not needed, and so not checked"
                   : "");
}

void LoginRun::attend(const std::function<std::string()>& login) {
    if (stopped_) {
        return;
    }
    try {
        report_success(login());
        answerer_.take_gave_shared();
    } catch (const proto::Failure& failure) {
        const std::size_t left = total_ - done_ - 1;
        stopped_ = answerer_.take_gave_shared() && left > 0;
        report_failure(explain_login_failure(failure) +
                       (stopped_ ? cat("; stopped, with ", left, " more not tried") : ""));
    }
}

std::string LoginRun::progress() {
    ++done_;
    return total_ > 1 ? cat('[', done_, '/', total_, "] ") : "";
}

void LoginRun::report_success(const std::string& line) {
    print(progress(), proto::printable(line), '\n');
}

void LoginRun::report_failure(const std::string& reason) {
    status_ = proto::failure_status;
    print_error(progress(), "broker: ", proto::printable(reason), '\n');
}

} // namespace client
