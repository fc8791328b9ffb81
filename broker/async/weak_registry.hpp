#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

namespace broker {

/// Finds objects by name for as long as someone else holds them. Usable from any thread.
template <class T>
class WeakRegistry {
public:
    [[nodiscard]] std::shared_ptr<T> find(const std::string& name) const {
        const std::scoped_lock lock(mutex_);
        const auto found = entries_.find(name);
        return found == entries_.end() ? nullptr : found->second.lock();
    }

    /// The object of that name, which `make` supplies if there is none.
    template <class Make>
    std::shared_ptr<T> obtain(const std::string& name, Make make) {
        const std::scoped_lock lock(mutex_);
        auto object = entries_[name].lock();
        if (!object) {
            entries_[name] = object = make();
            sweep();
        }
        return object;
    }

    /// Those who hold it keep it, but nobody else finds it.
    void withdraw(const std::string& name) {
        const std::scoped_lock lock(mutex_);
        entries_.erase(name);
    }

    [[nodiscard]] std::vector<std::shared_ptr<T>> all() const {
        const std::scoped_lock lock(mutex_);
        std::vector<std::shared_ptr<T>> objects;
        for (const auto& [name, weak] : entries_) {
            if (auto object = weak.lock()) {
                objects.push_back(std::move(object));
            }
        }
        return objects;
    }

private:
    /// Only each time that the map has doubled, which keeps the cost per entry constant.
    void sweep() {
        if (entries_.size() > 2 * size_after_sweep_) {
            std::erase_if(entries_, [](const auto& entry) { return entry.second.expired(); });
            size_after_sweep_ = entries_.size();
        }
    }

    mutable std::mutex mutex_;
    std::map<std::string, std::weak_ptr<T>> entries_;
    std::size_t size_after_sweep_ = 0;
};

} // namespace broker
