#pragma once

#include "client/link/kerberos.hpp"

namespace client {

/// Does for the daemon what takes this process's environment or credentials.
class LocalOperations {
public:
    /// A failure is in the result.
    proto::LocalResult perform(const proto::LocalOperation& operation);

private:
    proto::LocalResult attempt(const proto::LocalOperation& operation);

    std::unique_ptr<KerberosContext> kerberos_;
};

} // namespace client
