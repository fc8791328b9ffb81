#pragma once

#include "broker/async/task.hpp"

#include <optional>

namespace broker {

namespace detail {
Task<bool> run_on_worker(std::function<void()> work, Time deadline);
} // namespace detail

/// Runs blocking work on one of the executor's worker threads, so that it delays nobody else. Gives nothing
/// if the deadline comes first. Work that has not begun by then, or by a cancellation, is dropped. Work that
/// has begun runs on, so it must own what it uses.
template <class T>
Task<std::optional<T>> run_blocking(const std::function<T()>& work, Time deadline = never) {
    auto result = std::make_shared<std::optional<T>>();
    const std::function<void()> storing = [work, result] { result->emplace(work()); };
    const bool finished = co_await detail::run_on_worker(storing, deadline);
    co_return finished ? std::move(*result) : std::nullopt;
}

} // namespace broker
