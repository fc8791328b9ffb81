#!/bin/sh
# Installs what is missing, builds, and runs every test through CTest.
#
#   tests/run.sh            the ordinary build, in build/
#   tests/run.sh address    the same tests under ASan and UBSan, in build/address/
#   tests/run.sh thread     the concurrent ones under TSan, in build/thread/
set -eu

root=$(CDPATH='' cd -- "$(dirname -- "$0")/.." && pwd)
build=$root/build
flavour=${1:-plain}

# Ansible 2.19 replaced sshpass with an askpass program, and Debian 12 has 2.14.
find_new_ansible() {
    prefix=$build/ansible
    if [ ! -x "$prefix/bin/ansible-community" ] && command -v micromamba >/dev/null; then
        echo "installing conda-forge's Ansible into $prefix" >&2
        micromamba create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge 'ansible>=12' >&2
    fi
    if [ -x "$prefix/bin/ansible-playbook" ]; then
        echo "$prefix/bin/ansible-playbook"
    else
        echo "no micromamba: set BROKER_NEW_ANSIBLE to test with Ansible 2.19 or later too" >&2
    fi
}

case $flavour in
plain | address | thread) "$root/packaging/setup.sh" tests ;;
*)
    echo "usage: $0 [address|thread]" >&2
    exit 2
    ;;
esac

if [ "$flavour" = plain ]; then
    "$root/packaging/build.sh" -DBROKER_TESTS=ON -DBROKER_WERROR=ON
    BROKER_NEW_ANSIBLE=${BROKER_NEW_ANSIBLE:-$(find_new_ansible)}
    export BROKER_NEW_ANSIBLE
else
    [ ! -d "$build/libssh2/debian-source" ] || export BROKER_LIBSSH2_SOURCE="$build/libssh2/debian-source"
    build=$build/$flavour
    [ "$flavour" = thread ] || flavour=address,undefined
    cmake -S "$root" -B "$build" -G Ninja -DBROKER_TESTS=ON -DBROKER_WERROR=ON -DBROKER_UNITY=ON \
        -DBROKER_SANITIZE="$flavour"
    cmake --build "$build" --parallel "$(nproc)"
fi
ctest --test-dir "$build" --output-on-failure --no-tests=error
