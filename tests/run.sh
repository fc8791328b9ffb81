#!/bin/sh
# Installs what is missing, builds, and runs every test through CTest.
#
#   tests/run.sh            the ordinary build, in build/
#   tests/run.sh address    nearly all of them under ASan and UBSan, on the paths that macOS takes, in build/address/
#   tests/run.sh thread     the concurrent ones under TSan, in build/thread/
#
# With --build-only first, it stops before the tests.
set -eu

root=$(CDPATH='' cd -- "$(dirname -- "$0")/.." && pwd)
. "$root/packaging/system.sh"
build=$root/build
runs_tests=true
if [ "${1:-}" = --build-only ]; then
    runs_tests=false
    shift
fi
flavour=${1:-plain}

# from_conda_forge FOLDER PROGRAM PACKAGE VARIABLE: prints the path of a program newer than Debian's.
from_conda_forge() {
    prefix=$root/build/$1
    if [ ! -x "$prefix/bin/$2" ] && command -v micromamba >/dev/null; then
        echo "installing conda-forge's $3 into $prefix" >&2
        micromamba create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "$3" >&2
    fi
    if [ -x "$prefix/bin/$2" ]; then
        echo "$prefix/bin/$2"
    else
        echo "no micromamba: set $4 to test with $3 too" >&2
    fi
}

find_ansibles() {
    if [ "$packages" = apt ] && [ "${system%% *}" = debian ] && command -v micromamba >/dev/null; then
        "$root/tests/ansibles.sh"
        export BROKER_ANSIBLES="$root/build/ansibles"
    elif [ -n "${CI:-}" ]; then
        echo "CI tests every release of Ansible, which takes Debian and micromamba" >&2
        exit 1
    else
        echo "Without Debian and micromamba, the plugin is tested with one release of Ansible only." >&2
    fi
}

case $flavour in
plain | address | thread) "$root/packaging/setup.sh" tests ;;
*)
    echo "usage: $0 [--build-only] [address|thread]" >&2
    exit 2
    ;;
esac

set -- -DBROKER_TESTS=ON -DBROKER_WERROR=ON -DBROKER_UNITY=ON -DBROKER_PYTHON="$python" -DBROKER_DEBIAN_TESTS=ON
if [ "$packages" != apt ]; then
    echo "Without apt, the tests of sudo, of the packages, and those marked \`debian\` are left out." >&2
    set -- "$@" -DBROKER_DEBIAN_TESTS=OFF
fi

if [ "$flavour" = plain ]; then
    # Downloads leave the cores to the compiler.
    "$root/packaging/build.sh" "$@" &
    builder=$!
    trap 'wait' EXIT
    [ -n "${BROKER_ANSIBLES:-}" ] || find_ansibles
    wait "$builder"
else
    [ "$flavour" = address ] || [ -e "$build/build.ninja" ] || "$0" --build-only
    [ ! -d "$build/libssh2/debian-source" ] || export BROKER_LIBSSH2_SOURCE="$build/libssh2/debian-source"
    build=$build/$flavour
    case $flavour in
    address) set -- "$@" -DBROKER_SANITIZE=address,undefined -DBROKER_PORTABLE=ON ;;
    thread) set -- "$@" -DBROKER_SANITIZE=thread ;;
    esac
    cmake -S "$root" -B "$build" -G Ninja "$@"
    if [ "$flavour" = address ]; then
        cmake --build "$build" --parallel "$jobs"
    else
        # The client has no threads, so the ordinary one serves.
        cmake --build "$root/build" --parallel "$jobs" --target broker
        cmake --build "$build" --parallel "$jobs" --target brokerd unit_tests
        cp "$root/build/bin/broker" "$build/bin/"
    fi
fi
# Debian 12's sshd has no ML-KEM.
BROKER_NEW_SSHD=${BROKER_NEW_SSHD:-$(from_conda_forge openssh sshd 'openssh>=10' BROKER_NEW_SSHD)}
export BROKER_NEW_SSHD
if [ -z "$BROKER_NEW_SSHD" ]; then
    echo "Without that, two test files have nothing to compare with, and are left out." >&2
    export PYTEST_ADDOPTS="${PYTEST_ADDOPTS:-} --ignore=e2e/ssh/test_differential_config.py"
    PYTEST_ADDOPTS="$PYTEST_ADDOPTS --ignore=e2e/ssh/test_trust_as_openssh.py"
fi
older_rsyncs() {
    for version in 3.2.7 3.4.1; do
        from_conda_forge "rsync-$version" rsync "rsync=$version" BROKER_RSYNCS
    done | paste -sd :
}
BROKER_RSYNCS=${BROKER_RSYNCS:-$(older_rsyncs)}
export BROKER_RSYNCS
if [ -z "$BROKER_RSYNCS" ]; then
    echo "Without those, no rsync here is open to the attacks in test_confinement.py, which is left out." >&2
    export PYTEST_ADDOPTS="${PYTEST_ADDOPTS:-} --ignore=e2e/delegation/test_confinement.py"
fi
if $runs_tests; then
    ctest --test-dir "$build" --parallel 2 --output-on-failure --no-tests=error
fi
