#include "client/link/local_operations.hpp"

#include "client/system/process.hpp"

namespace client {

proto::LocalResult LocalOperations::perform(const proto::LocalOperation& operation) {
    try {
        return attempt(operation);
    } catch (const proto::Failure& failure) {
        return {.error = failure.what()};
    }
}

proto::LocalResult LocalOperations::attempt(const proto::LocalOperation& operation) {
    using Kind = proto::LocalOperation::Kind;
    if (operation.kind == Kind::run && !operation.words.empty()) {
        Captured run = capture(operation.words);
        if (run.status != 0) {
            proto::fail(operation.words.front(), " ended with status ", run.status);
        }
        return {.output = std::move(run.output)};
    }
    if (operation.kind == Kind::kerberos_principal) {
        kerberos_ = std::make_unique<KerberosContext>(operation.kerberos);
        return {.output = kerberos_->principal()};
    }
    if (operation.kind == Kind::kerberos_token && kerberos_ && !operation.words.empty()) {
        return kerberos_->next_token(operation.words.front(), operation.input);
    }
    if (operation.kind == Kind::kerberos_sign && kerberos_) {
        return {.output = kerberos_->sign(operation.input)};
    }
    proto::fail("this client does not know what the daemon asks of it");
}

} // namespace client
