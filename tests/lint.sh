#!/bin/sh
# Runs the formatter and the linters on everything. It needs the build that tests/run.sh leaves.
set -eu

cd "$(dirname -- "$0")/.."
packaging/setup.sh lint

git ls-files -z '*.cpp' '*.hpp' '*.c' '*.h' | xargs -0 clang-format-19 --dry-run --Werror
git ls-files -z '*.sh' '*.bash' .ci/run packaging/debian/prerm | xargs -0 shellcheck
/usr/bin/python3 -m flake8 tests client broker
git ls-files -z '*.py' ':!*/test_*.py' ':!*/conftest.py' ':!tests/e2e' ':!client' ':!broker' | MYPYPATH=tests xargs -0 /usr/bin/python3 -m mypy \
    --strict --explicit-package-bases --ignore-missing-imports --cache-dir build/mypy
MYPYPATH=client/ansible /usr/bin/python3 -m mypy --strict --explicit-package-bases --ignore-missing-imports \
    --cache-dir build/mypy client/ansible
for helper in broker/delegation/transport/*_helper; do
    /usr/bin/python3 -m mypy --strict --cache-dir build/mypy "$helper"
done

# clang cannot read g++'s precompiled headers. It also blames us for deprecated calls inside libstdc++ 12; g++ reports
# our own.
cmake -S . -B build/tidy -G Ninja -DBROKER_TESTS=ON -DCMAKE_DISABLE_PRECOMPILE_HEADERS=ON \
    -DBROKER_LIBSSH2_SOURCE="${BROKER_LIBSSH2_SOURCE:-$PWD/build/libssh2/debian-source}" >/dev/null
{
    sed -nE 's/^ *"file": "(.*\.c(pp|xx))",?$/\1/p' build/tidy/compile_commands.json
    echo tests/fuzz/main.cpp
    echo proto/base/os_io_portable.cpp
} | xargs -d '\n' -n 1 -P "$(nproc)" clang-tidy-19 -p build/tidy --quiet --config-file=.clang-tidy \
    --extra-arg=-Wno-unknown-warning-option --extra-arg=-Wno-deprecated-declarations --extra-arg=-fno-caret-diagnostics
echo "lint: clean"
