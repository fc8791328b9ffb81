#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <vector>

namespace broker {

/// Callers in order of arrival, with the urgent ones first. Callers of one group have the same needs, so
/// if its first must wait, the rest are not looked at. A pass then costs the same however long the queue is.
template <class Caller>
class WaitQueue {
public:
    /// Orders the queue: urgent before ordinary, and then by arrival.
    using Rank = std::pair<bool, std::uint64_t>;
    using Group = std::map<Rank, Caller>;

    struct Ticket {
        std::string group;
        Rank rank;
    };

    Ticket push(const std::string& group, bool urgent, Caller caller) {
        const Rank rank(!urgent, arrivals_++);
        groups_[group].emplace(rank, std::move(caller));
        return {group, rank};
    }

    /// Harmless for a caller that has been served.
    void remove(const Ticket& ticket) {
        if (const auto group = groups_.find(ticket.group); group != groups_.end()) {
            group->second.erase(ticket.rank);
            if (group->second.empty()) {
                groups_.erase(group);
            }
        }
    }

    /// Offers callers to `serve` in order, and removes those for which it returns true.
    void serve_each(const std::function<bool(Caller&)>& serve) {
        std::map<Rank, Group*> heads;
        for (auto& [name, group] : groups_) {
            heads.emplace(group.begin()->first, &group);
        }
        while (!heads.empty()) {
            Group& group = *heads.extract(heads.begin()).mapped();
            if (serve(group.begin()->second)) {
                group.erase(group.begin());
                if (!group.empty()) {
                    heads.emplace(group.begin()->first, &group);
                }
            }
        }
        std::erase_if(groups_, [](const auto& entry) { return entry.second.empty(); });
    }

    [[nodiscard]] bool empty() const { return groups_.empty(); }

    [[nodiscard]] std::size_t size() const {
        std::size_t callers = 0;
        for (const auto& [name, group] : groups_) {
            callers += group.size();
        }
        return callers;
    }

    /// None is empty.
    [[nodiscard]] const std::map<std::string, Group>& groups() const { return groups_; }

private:
    std::map<std::string, Group> groups_;
    std::uint64_t arrivals_ = 0;
};

} // namespace broker
