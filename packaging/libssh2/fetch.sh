#!/bin/sh
# Unpacks Debian 13's libssh2 source package, which carries the security fixes, into DESTINATION.
# Its folder `openssh` gets the two post-quantum primitives, from Debian 13's OpenSSH source package.
# Where apt knows a Debian mirror, it takes the latest, checked against Debian's key. Otherwise it takes the files that
# pinned.txt names: from a mirror that has them, or from Debian's snapshot archive, which keeps every file for good.
#
#   BROKER_DEBIAN_MIRROR    a Debian mirror's URL, in place of the one that apt is configured with
#   BROKER_SECURITY_MIRROR  likewise for the security archive
#   BROKER_DEBIAN_SNAPSHOT  the snapshot archive's URL
set -eu

destination=$1
oldest=1.11.1-1+deb13u2
here=$(CDPATH='' cd -- "$(dirname -- "$0")" && pwd)
# shellcheck source=packaging/debian_archive.sh
. "$here/../debian_archive.sh"
mirror=${BROKER_DEBIAN_MIRROR:-$(configured_mirror Debian)}
snapshot=${BROKER_DEBIAN_SNAPSHOT:-https://snapshot.debian.org}

die() {
    echo "libssh2: $*" >&2
    exit 1
}

has_apt() {
    command -v apt-get >/dev/null && command -v dpkg-source >/dev/null && [ -r "$debian_keyring" ]
}

fetch_latest() {
    security=${BROKER_SECURITY_MIRROR:-$(configured_mirror Debian-Security)}
    add_source "$work" deb-src "$mirror" trixie
    [ -z "$security" ] || add_source "$work" deb-src "$security" trixie-security
    private_apt "$work" update && private_apt "$work" source libssh2 openssh &&
        dpkg --compare-versions "$(sed -n '1s/.*(\(.*\)).*/\1/p' libssh2-*/debian/changelog)" ge "$oldest"
}

# download URL FILE SHA256
download() {
    if ! curl --fail --silent --location --connect-timeout 30 --speed-limit 1 --speed-time 60 --retry 3 --output "$2" "$1"; then
        echo "libssh2: cannot fetch $1" >&2
        return 1
    fi
    [ "$(cmake -E sha256sum "$2")" = "$3  $2" ] || die "$2 has the wrong checksum, as it came from $1"
}

fetch_pinned() {
    command -v curl >/dev/null || die "install curl, to fetch its source"
    grep '^[^#]' "$here/pinned.txt" | while read -r sha256 sha1 path; do
        file=${path##*/}
        { [ -n "$mirror" ] && download "${mirror%/}/$path" "$file" "$sha256"; } ||
            download "${snapshot%/}/file/$sha1" "$file" "$sha256" ||
            die "$file is not to be had; set BROKER_DEBIAN_MIRROR, or build from a release's source archive"
        case $file in
        *.debian.*) (cd libssh2-*/ && cmake -E tar xf "../$file") ;;
        *) cmake -E tar xf "$file" ;;
        esac
    done
    cd libssh2-*/
    grep '^[^#]' debian/patches/series | while read -r patch; do
        patch --silent -p1 --input "debian/patches/$patch"
    done
}

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir "$work/latest" "$work/pinned"
if [ -n "$mirror" ] && has_apt && (cd "$work/latest" && fetch_latest); then
    source=$work/latest
else
    source=$work/pinned
    (
        cd "$source"
        fetch_pinned
    )
fi
set -- "$source"/libssh2-*/
mkdir "$1/openssh"
for file in libcrux_mlkem768_sha3.h sntrup761.c crypto_api.h; do
    cp "$source"/openssh-*/$file "$1/openssh/"
done
rm -rf "$destination"
mkdir -p "$(dirname "$destination")"
mv "$1" "$destination"
