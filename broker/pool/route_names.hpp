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

    /// Notes a name that a caller typed, and the settings in force.
    void add(const std::string& typed, const std::shared_ptr<const Settings>& settings) {
        const std::scoped_lock lock(mutex_);
        const std::string name = proto::lower(typed);
        const bool is_new = !proto::has(names_, name);
        if (is_new) {
            names_.push_back(name);
        }
        if (std::exchange(source_, settings) != settings || is_new) {
            settings_ = settings->for_names(names_);
        }
    }

    void apply(const std::shared_ptr<const Settings>& settings) {
        const std::scoped_lock lock(mutex_);
        source_ = settings;
        settings_ = settings->for_names(names_);
    }

    /// The HostName first.
    [[nodiscard]] proto::Strings all() const {
        const std::scoped_lock lock(mutex_);
        return names_;
    }

    [[nodiscard]] HostSettings settings() const {
        const std::scoped_lock lock(mutex_);
        return settings_;
    }

private:
    mutable std::mutex mutex_;
    proto::Strings names_;
    std::shared_ptr<const Settings> source_;
    HostSettings settings_;
};

} // namespace broker
