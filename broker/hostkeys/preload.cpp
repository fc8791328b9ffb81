#include "broker/hostkeys/preload.hpp"

#include "broker/async/blocking.hpp"
#include "proto/base/failure.hpp"

namespace broker {

Task<> preload_known_hosts(const proto::Host& host, KnownHostsCache& files) {
    if (HostKeyCheck::is_quick(host, files)) {
        co_return;
    }
    const std::function<bool()> load = [host, &files] {
        try {
            const HostKeyCheck check(host, files);
            return true;
        } catch (const proto::Failure&) {
            return false;
        }
    };
    co_await run_blocking(load);
}

} // namespace broker
