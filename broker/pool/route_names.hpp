#pragma once

#include "broker/settings/settings.hpp"

#include <memory>
#include <mutex>

namespace broker {

/// The names that one route goes by, and what broker.toml says about them taken together.
/// Usable from any thread.
class RouteNames {
public:
    explicit RouteNames(std::string host_name) : names_{std::move(host_name)} {}

    /// Notes a name that a caller typed, and the settings in force. Says whether the name is new.
    bool add(const std::string& typed, const std::shared_ptr<const Settings>& settings) {
        const std::scoped_lock lock(mutex_);
        const std::string name = proto::lower(typed);
        const bool is_new = !proto::has(names_, name);
        if (is_new) {
            names_.push_back(name);
        }
        if (std::exchange(source_, settings) != settings || is_new) {
            settings_ = settings->for_names(names_);
        }
        return is_new;
    }

    /// Says whether the name is new.
    bool add_inventory_name(const std::string& name) {
        const std::scoped_lock lock(mutex_);
        const bool is_new = !name.empty() && inventory_names_.size() < max_inventory_names &&
                            !proto::has(inventory_names_, name) && !proto::has(names_, proto::lower(name));
        if (is_new) {
            inventory_names_.push_back(name);
        }
        return is_new;
    }

    void apply(const std::shared_ptr<const Settings>& settings) {
        const std::scoped_lock lock(mutex_);
        source_ = settings;
        settings_ = settings->for_names(names_);
    }

    /// Those that people may use: the HostName, the inventory's names, and then the others.
    [[nodiscard]] proto::Strings for_people() const {
        const std::scoped_lock lock(mutex_);
        proto::Strings names = names_;
        names.insert(names.begin() + 1, inventory_names_.begin(), inventory_names_.end());
        return names;
    }

    /// Those that settings and rules match. The HostName is first.
    [[nodiscard]] proto::Strings all() const {
        const std::scoped_lock lock(mutex_);
        return names_;
    }

    [[nodiscard]] proto::Strings in_inventory() const {
        const std::scoped_lock lock(mutex_);
        return inventory_names_;
    }

    [[nodiscard]] HostSettings settings() const {
        const std::scoped_lock lock(mutex_);
        return settings_;
    }

private:
    static constexpr std::size_t max_inventory_names = 1024;

    mutable std::mutex mutex_;
    proto::Strings names_;
    proto::Strings inventory_names_;
    std::shared_ptr<const Settings> source_;
    HostSettings settings_;
};

} // namespace broker
