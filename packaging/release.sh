#!/bin/sh
# Leaves a release in build/release: a tarball for each Linux platform, a .deb, the source, and their checksums.
# It runs in a git clone on x86-64 Debian, with micromamba. The programs are built from the work tree, and the source
# archive from the last commit, so it refuses if those differ.
set -eu

root=$(CDPATH='' cd -- "$(dirname -- "$0")/.." && pwd)
release=$root/build/release
conda=$root/build/conda
name=ssh-broker-$(sed -n 's/^project(ssh-broker VERSION \([^ ]*\).*/\1/p' "$root/CMakeLists.txt")

die() {
    echo "release: $*" >&2
    exit 1
}

# copy_license FOLDER PACKAGE DESTINATION: from micromamba's cache, as an installed package leaves it out.
copy_license() {
    unpacked=$(sed -n 's/^ *"extracted_package_dir": "\(.*\)",*$/\1/p' "$conda/$1/conda-meta/$2"-[0-9]*.json)
    [ -d "$unpacked/info/licenses" ] || die "$2's licence is not in micromamba's cache; remove $conda/$1 and try again"
    mkdir -p "$3/$2"
    cp -R "$unpacked/info/licenses/." "$3/$2"
}

pack() {
    platform=$1 licenses=$root/build/$1/licenses
    "$root/packaging/conda.sh" "$platform"
    for package in libboost-headers spdlog fmt tomlplusplus cli11 nlohmann_json; do
        copy_license headers "$package" "$licenses"
    done
    copy_license "libraries-$platform" openssl "$licenses"
    copy_license "libraries-$platform" zlib "$licenses"
    cp -R "$conda/compiler-$platform/share/licenses/libstdc++" "$licenses"
    "$root/packaging/cross.sh" "$platform" -DBROKER_LICENSES="$licenses" -DBROKER_LIBSSH2_SOURCE="$libssh2"
    (cd "$root/build/$platform" && "$conda/tools/bin/cpack" -G "$2" -B "$release")
}

pack_source() {
    git -C "$root" archive --prefix="$name/" --output="$release/$name-source.tar" HEAD
    tar --append --file="$release/$name-source.tar" --owner=0 --group=0 --exclude=.pc \
        --transform="s,^\.,$name/third-party/libssh2,S" --directory="$libssh2" .
    gzip -9n "$release/$name-source.tar"
}

[ -z "$(git -C "$root" status --porcelain)" ] || die "commit or stash the changes in the work tree first"
"$root/packaging/setup.sh" release
rm -rf "$release"
mkdir -p "$release"
# Afresh, for Debian's latest fixes.
libssh2=${BROKER_LIBSSH2_SOURCE:-$root/build/release-libssh2}
[ -n "${BROKER_LIBSSH2_SOURCE:-}" ] || sh "$root/packaging/libssh2/fetch.sh" "$libssh2"

pack linux-64 'TGZ;DEB'
pack linux-aarch64 TGZ
pack_source
cd "$release"
rm -rf _CPack_Packages
tar -xzf "$name-linux-x86_64.tar.gz" --strip-components=4 "$name-linux-x86_64/share/doc/ssh-broker/licenses"
sha256sum -- *.tar.gz *.deb >SHA256SUMS
cat SHA256SUMS
