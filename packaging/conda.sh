#!/bin/sh
# Installs parts of conda-forge under build/conda, unless they are there.
#
#   linux-64, linux-aarch64, osx-arm64   all that cmake/Conda.cmake needs to build for that platform
#   demo, tests                          the programs that those run
set -eu

root=$(CDPATH='' cd -- "$(dirname -- "$0")/.." && pwd)
conda=$root/build/conda

# install FOLDER WORD...: the words are packages and micromamba's flags.
install() {
    prefix=$conda/$1
    shift
    ! grep -qsxF -e "$*" "$prefix/installed" || return 0
    command -v micromamba >/dev/null || { echo "setup: this needs micromamba on PATH" >&2 && exit 1; }
    echo "setup: installing from conda-forge into $prefix: $*" >&2
    [ -d "$prefix/conda-meta" ] && verb=install || verb=create
    micromamba "$verb" --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "$@" >&2
    echo "$*" >>"$prefix/installed"
}

# OpenSSL records where it was installed, and looks there for settings and modules. Nobody may make that place.
install_libraries() {
    install tools 'cmake>=3.25' ninja patch curl xz
    install headers 'libboost-headers>=1.81' 'spdlog>=1.14' tomlplusplus cli11 nlohmann_json doctest
    install kerberos krb5
    install "libraries-$1" --platform "$1" --relocate-prefix /nonexistent 'openssl=3' zlib ${2:+"$2"}
}

# conda-forge's g++ writes its own folder into every program as RPATH. Its built-in rules do not.
install_compiler() {
    install "compiler-$1" "gxx_$1=14" "sysroot_$1=2.28"
    "$conda/compiler-$1/bin/$2-conda-linux-gnu-g++" -dumpspecs >"$conda/compiler-$1/built-in.specs"
}

for part; do
    case $part in
    linux-64) install_libraries "$part" libopenssl-static; install_compiler "$part" x86_64 ;;
    linux-aarch64) install_libraries "$part"; install_compiler "$part" aarch64 ;;
    osx-arm64) install_libraries "$part"; install "compiler-$part" 'zig=0.15' ;;
    demo) install lab 'python=3.12' 'ansible>=12' 'openssh>=10' openssl sshpass rsync nss_wrapper ;;
    tests) install lab pytest pytest-xdist pexpect asyncssh bcrypt git tcsh fish perl procps-ng ;;
    *)
        echo "conda.sh: no such part: $part" >&2
        exit 2
        ;;
    esac
done
