#!/bin/sh
# Runs the parsers under libFuzzer, ASan and UBSan, one after another.
#
#     tests/fuzz/run.sh [SECONDS-PER-TARGET [TARGET...]]
#
# The build, the corpus, the logs and any failing input go to FUZZ_FOLDER (default build/fuzz).
# To repeat a failure: FOLDER/fuzzer --target=TARGET FILE
set -eu

here=$(cd "$(dirname "$0")" && pwd)
folder=${FUZZ_FOLDER:-$here/../../build/fuzz}
seconds=${1:-10}
[ $# -eq 0 ] || shift
case $seconds in
0* | *[!0-9]*)
    echo "usage: $0 [SECONDS-PER-TARGET [TARGET...]]" >&2
    exit 2
    ;;
esac

if [ "$(dpkg-query -W -f '${db:Status-Status} ' clang-19 libclang-rt-19-dev 2>/dev/null)" != "installed installed " ]; then
    sudo=
    [ "$(id -u)" -eq 0 ] || sudo=sudo
    $sudo apt-get update
    $sudo apt-get install -y --no-install-recommends clang-19 libclang-rt-19-dev
fi

cmake -S "$here" -B "$folder" -G Ninja -DCMAKE_C_COMPILER=clang-19 -DCMAKE_CXX_COMPILER=clang++-19 >/dev/null
cmake --build "$folder" --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-1}"
cd "$folder"
./fuzzer --seed-corpus=corpus
if [ $# -eq 0 ]; then
    set -- corpus/*
fi

status=0
for target in "$@"; do
    target=${target#corpus/}
    if ./fuzzer "--target=$target" "-max_total_time=$seconds" -timeout=20 -max_len=4096 \
        "-artifact_prefix=$target-" "corpus/$target" >"$target.log" 2>&1; then
        echo "$target: $(tail -n 1 "$target.log")"
    else
        echo "$target: FAILED; see $PWD/$target.log"
        status=1
    fi
done
exit "$status"
