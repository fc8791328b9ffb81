#pragma once

#include <string>

namespace broker {

/// How a connection was authenticated, which decides whom else it may serve.
struct Credentials {
    std::string methods; ///< "publickey+keyboard-interactive"
    bool used_key = false;
    std::string key_file;      ///< of that key, unless only the agent had it
    bool used_secret = false;  ///< a password or a code
    bool needs_person = false; ///< it cannot be done again unattended
    std::string principal;     ///< if Kerberos was used
    /// The server offered Kerberos, and the opener had it off or had no ticket.
    bool passed_over_kerberos = false;
};

} // namespace broker
