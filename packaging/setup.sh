#!/bin/sh
# Installs what is missing for a level, from apt or conda-forge as system.sh decides. With neither, it only checks.
#
#   build    the compiler and the libraries (the default)
#   demo     those, and what packaging/quickstart.sh runs
#   tests    those, and what tests/run.sh runs
#   lint     the tests' packages, and the formatters and linters
#   bench    the tests' packages, and the benchmark's peers
#   release  what packaging/release.sh and tests/foreign need besides conda-forge's packages
set -eu

root=$(CDPATH='' cd -- "$(dirname -- "$0")/.." && pwd)
. "$root/packaging/system.sh"

[ "$system" = "debian 12" ] && boost=libboost1.81-dev || boost=libboost-dev
build="g++ cmake ninja-build patch curl ca-certificates dpkg-dev debian-archive-keyring $boost libspdlog-dev
       libtomlplusplus-dev nlohmann-json3-dev libcli11-dev libssl-dev zlib1g-dev libkrb5-dev"
demo="$build openssh-server openssh-client openssl sshpass rsync ansible libnss-wrapper python3"
tests="$demo doctest-dev python3-pytest python3-pytest-xdist python3-pexpect python3-asyncssh dropbear-bin
       openssh-tests ansible-mitogen busybox tcsh git procps lintian file man-db zsh fish
       sudo acl mount perl krb5-kdc krb5-admin-server krb5-user binutils mosh iproute2 nftables"
lint="$tests clang-format-19 clang-tidy-19 shellcheck flake8 mypy"
bench="$tests clustershell pssh"
release="dpkg-dev debian-archive-keyring file git binutils debootstrap qemu-user python3-pytest"

# Debian's ssh.service and init script start nothing while this file exists.
sshd_brake=/etc/ssh/sshd_not_to_be_run

say() {
    echo "setup: $*" >&2
}

die() {
    say "$@"
    exit 1
}

as_root() {
    if [ "$(id -u)" = 0 ]; then
        "$@"
    else
        command -v sudo >/dev/null || die "this needs root, and there is no sudo: run $0 $level as root"
        sudo "$@"
    fi
}

apt_get() {
    as_root env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300 -o Acquire::Retries=3 "$@"
}

is_installed() {
    dpkg-query --show --showformat '${db:Status-Status}\n' "$1" 2>/dev/null | grep -qx installed
}

# On Debian, libssh2/fetch.sh learns the mirror from apt's lists, which container images leave out.
fetch_needs_lists() {
    [ "${system%% *}" = debian ] && [ -z "${BROKER_LIBSSH2_SOURCE:-}${BROKER_DEBIAN_MIRROR:-}" ] &&
        [ ! -d "$root/build/libssh2/debian-source/openssh" ] && [ ! -d "$root/third-party" ] &&
        [ -z "$(apt-get indextargets 'Label: Debian')" ]
}

update_lists() {
    say "running apt-get update"
    apt_get update || say "apt-get update failed; going on with the lists that apt has"
}

# The lab runs sshd on loopback by itself, so the service that the package enables is not wanted.
release_sshd_brake() {
    if [ ! -e /etc/init.d/ssh ]; then
        as_root rm -f "$sshd_brake"
    elif is_installed openssh-server && as_root env PATH="$PATH:/usr/sbin:/sbin" sh -ec '
            update-rc.d ssh disable
            if command -v systemctl >/dev/null; then systemctl --quiet disable ssh.service; fi'; then
        as_root rm -f "$sshd_brake"
        say "the system's sshd was not started and is disabled; 'systemctl enable --now ssh' turns it on"
    else
        say "could not disable the system's sshd; only $sshd_brake keeps it from starting"
    fi
}

# For a machine whose packages we cannot install. Old versions and missing libraries are for cmake to find.
check_by_hand() {
    programs="c++ cmake ninja patch curl"
    [ "$level" = build ] || programs="$programs python3 ssh sshd sshpass rsync openssl ansible-playbook"
    [ "$level" != tests ] || programs="$programs pytest git"
    missing=
    for program in $programs; do
        PATH=$PATH:/usr/sbin command -v "$program" >/dev/null || missing="$missing $program"
    done
    [ -n "$missing" ] || return 0
    say "missing:$missing"
    say_what_to_install
    exit 1
}

level=${1:-build}
case "$#:$level" in
[01]:build) wanted=$build ;;
1:demo) wanted=$demo ;;
1:tests) wanted=$tests ;;
1:lint) wanted=$lint ;;
1:bench) wanted=$bench ;;
1:release) wanted=$release ;;
*)
    echo "usage: $0 [build|demo|tests|lint|bench|release]" >&2
    exit 2
    ;;
esac

case $packages:$level in
apt:*) ;;
*:lint | *:bench | *:release) die "the $level level needs Debian" ;;
conda:build) exec "$root/packaging/conda.sh" "$native" ;;
conda:demo) exec "$root/packaging/conda.sh" "$native" demo ;;
conda:tests) exec "$root/packaging/conda.sh" "$native" demo tests ;;
*)
    check_by_hand
    exit
    ;;
esac

set --
for package in $wanted; do
    is_installed "$package" || set -- "$@" "$package"
done

if [ $# = 0 ]; then
    if fetch_needs_lists; then
        update_lists
    fi
    exit 0
fi

say "installing $*"
update_lists
case " $* " in
*" openssh-server "*)
    if [ ! -e "$sshd_brake" ]; then
        as_root mkdir -p /etc/ssh
        as_root touch "$sshd_brake"
        trap release_sshd_brake EXIT
        trap 'exit 1' HUP INT TERM
    fi
    ;;
esac
apt_get install --yes --no-install-recommends --no-remove "$@" >/dev/null ||
    die "apt-get failed. It may remove nothing, so remove any package that conflicts, such as libboost1.74-dev"
