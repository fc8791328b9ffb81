#!/bin/sh
# Configures and builds into build/, which leaves the programs in build/bin. Arguments go to cmake.
# CMAKE_BUILD_PARALLEL_LEVEL sets the number of jobs.
set -eu

root=$(CDPATH='' cd -- "$(dirname -- "$0")/.." && pwd)
. "$root/packaging/system.sh"

if [ "$packages" = conda ]; then
    set -- --toolchain "$root/packaging/cmake/Conda.cmake" -DBROKER_PLATFORM="$native" "$@"
fi
if ! cmake -S "$root" -B "$root/build" -G Ninja "$@"; then
    [ "$packages" != none ] || say_what_to_install
    exit 1
fi
cmake --build "$root/build" --parallel "$jobs"
