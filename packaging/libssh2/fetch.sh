#!/bin/sh
# Unpacks Debian 13's libssh2 source package, which carries the security fixes, into DESTINATION.
# Its folder `openssh` gets the two post-quantum primitives, from Debian 13's OpenSSH source package.
# With apt, it takes the latest, checked against Debian's key; the machine's own apt set-up is only read.
# Without, it takes the files that pinned.sha256 names.
#
#   BROKER_DEBIAN_MIRROR    a Debian mirror's URL, in place of the one that apt is configured with
#   BROKER_SECURITY_MIRROR  likewise for the security archive
set -eu

destination=$1
oldest=1.11.1-1+deb13u2
pinned=$(CDPATH='' cd -- "$(dirname -- "$0")" && pwd)/pinned.sha256
keyring=/usr/share/keyrings/debian-archive-keyring.gpg

die() {
    echo "libssh2: $*" >&2
    exit 1
}

configured_mirror() {
    # shellcheck disable=SC2016 # apt expands $(REPO_URI)
    apt-get indextargets --format '$(REPO_URI)' "Label: $1" 2>/dev/null | head -n 1
}

private_apt() {
    apt-get -qq -o Dir::Etc::sourcelist="$work/sources.list" -o Dir::Etc::sourceparts=- \
        -o Dir::State::lists="$work/lists" -o Dir::Cache="$work/cache" -o APT::Sandbox::User="$(id -un)" \
        -o Acquire::Retries=3 "$@" >"$work/log" 2>&1 || die "apt-get $1 failed: $(tail -n 1 "$work/log")"
}

fetch_with_apt() {
    security=${BROKER_SECURITY_MIRROR:-$(configured_mirror Debian-Security)}
    mkdir -p "$work/lists/partial" "$work/cache/archives/partial"
    {
        echo "deb-src [signed-by=$keyring] $mirror trixie main"
        [ -z "$security" ] || echo "deb-src [signed-by=$keyring] $security trixie-security main"
    } >"$work/sources.list"
    private_apt update
    private_apt source libssh2 openssh
    version=$(sed -n '1s/.*(\(.*\)).*/\1/p' libssh2-*/debian/changelog)
    dpkg --compare-versions "$version" ge "$oldest" || die "the mirror has $version, but $oldest or later is needed"
}

fetch_pinned() {
    while read -r digest path; do
        file=${path##*/}
        curl --fail --silent --location --retry 3 --output "$file" "${mirror%/}/$path" ||
            die "cannot fetch $file from $mirror; if Debian has replaced it, build from a release's source archive"
        [ "$(cmake -E sha256sum "$file")" = "$digest  $file" ] || die "$file from $mirror has the wrong checksum"
        case $file in
        *.debian.*) (cd libssh2-*/ && cmake -E tar xf "../$file") ;;
        *) cmake -E tar xf "$file" ;;
        esac
    done <"$pinned"
    (cd libssh2-*/ && grep '^[^#]' debian/patches/series | while read -r patch; do
        patch --silent -p1 --input "debian/patches/$patch"
    done)
}

mirror=${BROKER_DEBIAN_MIRROR:-$(configured_mirror Debian)}
[ -n "$mirror" ] || die "set BROKER_DEBIAN_MIRROR to the URL of any Debian mirror, or build from a release's source archive"

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir "$work/source"
if command -v apt-get >/dev/null && command -v dpkg-source >/dev/null && [ -r "$keyring" ]; then
    fetch=fetch_with_apt
else
    fetch=fetch_pinned
fi
(
    cd "$work/source"
    "$fetch"
)
set -- "$work"/source/libssh2-*/
mkdir "$1/openssh"
for file in libcrux_mlkem768_sha3.h sntrup761.c crypto_api.h; do
    cp "$work"/source/openssh-*/$file "$1/openssh/"
done
rm -rf "$destination"
mkdir -p "$(dirname "$destination")"
mv "$1" "$destination"
