#!/bin/sh
# Builds for linux-64, linux-aarch64 or osx-arm64 into build/PLATFORM, with conda-forge's compilers and libraries.
# Further arguments go to cmake.
set -eu

root=$(CDPATH='' cd -- "$(dirname -- "$0")/.." && pwd)
BROKER_PACKAGES=conda
. "$root/packaging/system.sh"

platform=${1:?usage: cross.sh linux-64|linux-aarch64|osx-arm64}
shift
"$root/packaging/conda.sh" "$platform"
export ZIG_GLOBAL_CACHE_DIR="$root/build/$platform/zig" ZIG_LOCAL_CACHE_DIR="$root/build/$platform/zig"
cmake -S "$root" -B "$root/build/$platform" -G Ninja --toolchain "$root/packaging/cmake/Conda.cmake" \
    -DBROKER_PLATFORM="$platform" "$@"
cmake --build "$root/build/$platform" --parallel "$jobs"
