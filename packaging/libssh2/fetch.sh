#!/bin/sh
# Unpacks Debian 13's libssh2 source package, which carries the security fixes, into DESTINATION.
# Its folder `openssh` gets the two post-quantum primitives, from Debian 13's OpenSSH source package.
# It uses a private apt state, so the machine's apt set-up is only read.
#
#   BROKER_DEBIAN_MIRROR    a Debian mirror's URL, in place of the one that apt is configured with
#   BROKER_SECURITY_MIRROR  likewise for the security archive
set -eu

destination=$1
oldest=1.11.1-1+deb13u2
keyring=/usr/share/keyrings/debian-archive-keyring.gpg

die() {
    echo "libssh2: $*" >&2
    exit 1
}

configured_mirror() {
    # shellcheck disable=SC2016 # apt expands $(REPO_URI)
    apt-get indextargets --format '$(REPO_URI)' "Label: $1" | head -n 1
}

command -v dpkg-source >/dev/null || die "dpkg-source is missing: run packaging/setup.sh, or set BROKER_LIBSSH2_SOURCE"
mirror=${BROKER_DEBIAN_MIRROR:-$(configured_mirror Debian)}
security=${BROKER_SECURITY_MIRROR:-$(configured_mirror Debian-Security)}
[ -n "$mirror" ] || die "apt knows no Debian mirror: run apt-get update, or set BROKER_DEBIAN_MIRROR"

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir -p "$work/lists/partial" "$work/cache/archives/partial" "$work/source"
{
    echo "deb-src [signed-by=$keyring] $mirror trixie main"
    [ -z "$security" ] || echo "deb-src [signed-by=$keyring] $security trixie-security main"
} >"$work/sources.list"

private_apt() {
    apt-get -qq -o Dir::Etc::sourcelist="$work/sources.list" -o Dir::Etc::sourceparts=- \
        -o Dir::State::lists="$work/lists" -o Dir::Cache="$work/cache" -o APT::Sandbox::User="$(id -un)" \
        -o Acquire::Retries=3 "$@" >"$work/log" 2>&1 || die "apt-get $1 failed: $(tail -n 1 "$work/log")"
}

private_apt update
(cd "$work/source" && private_apt source libssh2 openssh)
set -- "$work"/source/libssh2-*/
version=$(sed -n '1s/.*(\(.*\)).*/\1/p' "$1/debian/changelog")
dpkg --compare-versions "$version" ge "$oldest" || die "the mirror has $version, but $oldest or later is needed"
mkdir "$1/openssh"
for file in libcrux_mlkem768_sha3.h sntrup761.c crypto_api.h; do
    cp "$work"/source/openssh-*/$file "$1/openssh/"
done
rm -rf "$destination"
mkdir -p "$(dirname "$destination")"
mv "$1" "$destination"
