#!/bin/sh
# Installs the Debian 12 packages that are missing for a level. Each level includes those before it.
#
#   build  the compiler and the libraries (the default)
#   demo   what packaging/quickstart.sh runs
#   tests  what tests/run.sh runs
#   lint   the formatters and linters
set -eu

build="g++ cmake ninja-build patch dpkg-dev debian-archive-keyring libboost1.81-dev libspdlog-dev
       libtomlplusplus-dev nlohmann-json3-dev libcli11-dev libssl-dev zlib1g-dev libmd-dev libkrb5-dev"
demo="$build openssh-server openssh-client openssl sshpass rsync ansible libnss-wrapper python3"
tests="$demo doctest-dev python3-pytest python3-pytest-xdist python3-pexpect python3-asyncssh dropbear-bin
       openssh-tests ansible-mitogen busybox tcsh git procps lintian file man-db zsh fish
       sudo acl mount perl krb5-kdc krb5-admin-server krb5-user binutils mosh"
lint="$tests clang-format-19 clang-tidy-19 shellcheck flake8 mypy"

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

# libssh2/fetch.sh learns the mirror from apt's lists, which container images leave out.
fetch_needs_lists() {
    [ -z "${BROKER_LIBSSH2_SOURCE:-}${BROKER_DEBIAN_MIRROR:-}" ] &&
        [ ! -d "$(dirname "$0")/../build/libssh2/debian-source/openssh" ] &&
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

level=${1:-build}
case "$#:$level" in
[01]:build) wanted=$build ;;
1:demo) wanted=$demo ;;
1:tests) wanted=$tests ;;
1:lint) wanted=$lint ;;
*)
    echo "usage: $0 [build|demo|tests|lint]" >&2
    exit 2
    ;;
esac

command -v apt-get >/dev/null || die "this is for Debian 12; elsewhere, see docs/install.md"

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
