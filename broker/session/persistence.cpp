#include "broker/session/persistence.hpp"

#include <ranges>

namespace broker {

struct MasterUse::Master {
    std::chrono::seconds persist{0};
    std::size_t users = 0;
    Time last_call;
    std::map<std::string, std::unique_ptr<Forwarder>> forwards; ///< by encoded forward; null while one starts
    Job lapse;

    void end_forwards() {
        for (auto ended = std::exchange(forwards, {}); auto& forwarder : std::views::values(ended)) {
            if (forwarder) {
                Forwarder::wind_down(std::move(forwarder));
            }
        }
    }
};

namespace {

/// Attached to a connection, by ControlPath.
struct Masters : std::map<std::string, std::shared_ptr<MasterUse::Master>> {};

Task<> end_forwards_after(Duration pause, std::weak_ptr<MasterUse::Master> master) {
    co_await sleep_for(pause);
    if (const auto lapsed = master.lock(); lapsed && lapsed->users == 0) {
        lapsed->end_forwards();
    }
}

bool persists(const MasterUse::Master& master) {
    return master.users > 0 || Clock::now() < master.last_call + master.persist;
}

void end_masters(PooledConnection& pooled) {
    for (const Masters ended = std::exchange(pooled.attached<Masters>(), {});
         const auto& master : std::views::values(ended)) {
        master->end_forwards();
    }
}

/// False if it failed, and need not have succeeded.
Task<bool> add_forward(Forwarder& forwarder, proto::Forward forward, const proto::Forwards& options,
                       Caller& caller) {
    using Level = proto::Notice::Level;
    try {
        const std::uint16_t port = co_await forwarder.add(forward, options);
        if (port != forward.listen.port) {
            caller.tell(Level::info, proto::cat("Allocated port ", port, " for remote forward to ",
                                                forward.connect.host, ':', forward.connect.port));
        }
        co_return true;
    } catch (const proto::Failure& failure) {
        if (options.must_succeed) {
            throw;
        }
        caller.tell(Level::error, proto::cat("Warning: ", failure.what()));
    }
    co_return false;
}

} // namespace

MasterUse::MasterUse(Route& route, const Lease& lease, const proto::Run& request)
    : lease_(lease), request_(request), executor_(route.executor()) {
    if (request.persist) {
        auto& masters = lease.pooled().attached<Masters>();
        std::erase_if(masters, [](const auto& entry) {
            const Master& master = *entry.second;
            return master.users == 0 && master.forwards.empty() && !persists(master);
        });
        own_ = masters.try_emplace(request.control_path, std::make_shared<Master>()).first->second;
        own_->persist = *request.persist;
        lease.pooled().on_outdated = [&pooled = lease.pooled()] { end_masters(pooled); };
    }
    for (const auto& pooled : route.connections()) {
        const auto& masters = pooled->attached<Masters>();
        const auto found = masters.find(request.control_path);
        if (found != masters.end() && (request.persist || persists(*found->second))) {
            Master& master = *masters_.emplace_back(found->second);
            ++master.users;
            master.last_call = Clock::now();
            master.lapse = Job();
        }
    }
}

MasterUse::~MasterUse() {
    for (const auto& master : masters_) {
        master->last_call = std::max(master->last_call, idle_since_.value_or(Clock::now()));
        if (--master->users == 0 && !master->forwards.empty()) {
            master->lapse = Job(
                executor_, end_forwards_after(master->last_call + master->persist - Clock::now(), master));
        }
    }
}

bool MasterUse::is_forwarded(const std::string& forward) const {
    return std::ranges::any_of(masters_,
                               [&](const auto& master) { return master->forwards.contains(forward); });
}

Task<std::unique_ptr<Forwarder>> MasterUse::start_forwards(std::shared_ptr<Caller> caller) {
    const bool outlast_call = own_ && own_->persist > 0s;
    std::unique_ptr<Forwarder> callers;
    for (const auto& forward : request_.forwards.list) {
        const std::string key = proto::encode(forward);
        if (is_forwarded(key)) {
            continue;
        }
        if (!outlast_call) {
            callers = callers ? std::move(callers) : std::make_unique<Forwarder>(executor_, lease_, caller);
            co_await add_forward(*callers, forward, request_.forwards, *caller);
            continue;
        }
        auto lasting = std::make_unique<Forwarder>(executor_, lease_, std::make_shared<NoPrompter>());
        own_->forwards[key] = nullptr;
        const AtExit unless_started([&] {
            if (!own_->forwards[key]) {
                own_->forwards.erase(key);
            }
        });
        const bool has_started = co_await add_forward(*lasting, forward, request_.forwards, *caller);
        own_->forwards[key] = has_started ? std::move(lasting) : nullptr;
    }
    co_return callers;
}

bool master_persists(const Route& route, const std::string& control_path) {
    return std::ranges::any_of(route.connections(), [&](const std::shared_ptr<PooledConnection>& pooled) {
        const auto& masters = pooled->attached<Masters>();
        const auto found = masters.find(control_path);
        return pooled->state().in_service() && found != masters.end() && persists(*found->second);
    });
}

bool master_has_forward(const Route& route, const std::string& control_path, const proto::Forward& forward) {
    return std::ranges::any_of(route.connections(), [&](const std::shared_ptr<PooledConnection>& pooled) {
        const auto& masters = pooled->attached<Masters>();
        return masters.contains(control_path) &&
               masters.at(control_path)->forwards.contains(proto::encode(forward));
    });
}

void cancel_masters_forward(const Route& route, const std::string& control_path,
                            const proto::Forward& forward) {
    for (const auto& pooled : route.connections()) {
        const auto& masters = pooled->attached<Masters>();
        if (const auto master = masters.find(control_path); master != masters.end()) {
            if (auto ended = master->second->forwards.extract(proto::encode(forward));
                ended && ended.mapped()) {
                Forwarder::wind_down(std::move(ended.mapped()));
            }
        }
    }
}

void retire_other_accounts(const Pool& pool, const Route& route) {
    for (const auto& other : pool.routes()) {
        const bool is_same_server =
            other->address.host == route.address.host && other->address.port == route.address.port;
        if (!is_same_server || other->address.user == route.address.user || other->scheduler().term().hold) {
            continue;
        }
        for (const auto& pooled : other->connections()) {
            const bool has_master = std::ranges::any_of(std::views::values(pooled->attached<Masters>()),
                                                        [](const auto& master) { return persists(*master); });
            if (pooled->has_stood_for_new_login && !has_master && pooled->state().is_dispensable()) {
                pooled->state().lifetime.retire();
            }
        }
    }
}

void end_master(PooledConnection& pooled, const std::string& control_path) {
    if (const auto ended = pooled.attached<Masters>().extract(control_path)) {
        ended.mapped()->end_forwards();
    }
}

} // namespace broker
