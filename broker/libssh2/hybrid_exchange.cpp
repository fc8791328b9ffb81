#include "broker/libssh2/hybrid_exchange.hpp"

#include "proto/base/bytes.hpp"

namespace broker {

HybridExchange::Work::~Work() {
    if (secret) {
        proto::wipe(*secret);
    }
}

void HybridExchange::start(const std::function<void(Work&)>& step) {
    work_->busy = true;
    const std::function<void()> run = [work = work_, step] {
        try {
            step(*work);
        } catch (const std::exception&) {
            work->key.reset(); // libssh2 is calling, so nothing may be thrown
        }
        work->busy = false;
    };
    work_->is_slow&& offload_ ? offload_(run) : run();
}

HybridExchange::Progress HybridExchange::make_key(const std::string& method) {
    if (!work_) {
        work_ = std::make_shared<Work>();
        work_->is_slow = HybridKey::is_slow(method);
        start([method](Work& work) { work.key.emplace(method); });
    }
    if (work_->busy) {
        return Progress::pending;
    }
    public_value_ = work_->key ? work_->key->public_value() : "";
    return work_->key ? Progress::done : Progress::failed;
}

HybridExchange::Progress HybridExchange::agree(std::string_view server_value, unsigned char* secret) {
    if (!std::exchange(work_->agreeing, true)) {
        start([value = std::string(server_value)](Work& work) { work.secret = work.key->agree(value); });
    }
    if (work_->busy) {
        return Progress::pending;
    }
    const auto work = std::exchange(work_, nullptr);
    if (work->secret) {
        std::ranges::copy(*work->secret, secret);
    }
    return work->secret ? Progress::done : Progress::failed;
}

} // namespace broker
