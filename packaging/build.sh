#!/bin/sh
# Configures and builds into build/, which leaves the programs in build/bin. Arguments go to cmake.
# CMAKE_BUILD_PARALLEL_LEVEL sets the number of jobs.
set -eu

root=$(CDPATH='' cd -- "$(dirname -- "$0")/.." && pwd)

# One job for each core, but no more than one for each GiB, which a file that includes Asio can take.
default_jobs() {
    awk -v cores="$(nproc)" '/^MemTotal:/ { fit = int($2 / 1048576 + 0.5); print fit < 1 ? 1 : fit < cores ? fit : cores }' \
        /proc/meminfo
}

cmake -S "$root" -B "$root/build" -G Ninja "$@"
cmake --build "$root/build" --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(default_jobs)}"
