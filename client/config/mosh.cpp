#include "client/config/mosh.hpp"

namespace client {

bool replace_mosh_proxy(Options& options) {
    const std::string command = options.text("ProxyCommand");
    if (!command.ends_with(" --fake-proxy -- %h %p") || !proto::contains(command, "mosh")) {
        return false;
    }
    options.replace("ProxyCommand", "none");
    for (const std::string family : {"inet", "inet6"}) {
        if (proto::contains(command, "'--family=" + family + '\'')) {
            options.replace("AddressFamily", family);
        }
    }
    return true;
}

std::string mosh_address_line(const std::string& address) {
    return "MOSH IP " + address + '\n';
}

} // namespace client
