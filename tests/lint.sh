#!/bin/sh
# Runs the formatter and the linters on everything. It needs the build that tests/run.sh leaves.
set -eu

cd "$(dirname -- "$0")/.."
packaging/setup.sh lint

git ls-files -z '*.cpp' '*.hpp' '*.c' '*.h' | xargs -0 clang-format-19 --dry-run --Werror
git ls-files -z '*.sh' '*.bash' .ci/run | xargs -0 shellcheck
/usr/bin/python3 -m flake8 tests
git ls-files -z '*.py' ':!*/test_*.py' ':!*/conftest.py' ':!tests/e2e' | MYPYPATH=tests xargs -0 /usr/bin/python3 -m mypy \
    --strict --explicit-package-bases --ignore-missing-imports --cache-dir build/mypy

# clang cannot read g++'s precompiled headers, so it gets the commands without them. It also blames
# us for deprecated calls inside libstdc++ 12; g++ reports our own.
mkdir -p build/tidy
sed -E 's/ -Winvalid-pch -include [^ ]+cmake_pch\.hxx//' build/compile_commands.json >build/tidy/compile_commands.json
git ls-files -z '*.cpp' | xargs -0 -n 1 -P "$(nproc)" clang-tidy-19 -p build/tidy --quiet \
    --extra-arg=-Wno-unknown-warning-option --extra-arg=-Wno-deprecated-declarations --extra-arg=-fno-caret-diagnostics
echo "lint: clean"
