# shellcheck shell=sh disable=SC2034
# Sourced by the other scripts, which set $root first. It says where this machine's tools come from:
#
#   $packages  apt on Debian 12, Ubuntu 24.04 and later; else conda, if Linux has micromamba; else none.
#              BROKER_PACKAGES overrides that.
#   $python    the one that runs the tests and the demonstration

: "${root:?}"
conda=$root/build/conda

# Such as "debian 12". Debian's testing and unstable have no number.
system=$([ ! -r /etc/os-release ] || sed -n 's/^ID=//p; s/^VERSION_ID=//p' /etc/os-release | tr -d '"' | sort -r | xargs)

apt_is_new_enough() {
    case $system in
    debian | "debian 1"[2-9] | "ubuntu 2"[4-9].*) command -v apt-get >/dev/null ;;
    *) false ;;
    esac
}

if [ -n "${BROKER_PACKAGES:-}" ]; then
    packages=$BROKER_PACKAGES
elif apt_is_new_enough; then
    packages=apt
elif [ "$(uname -s)" = Linux ] && command -v micromamba >/dev/null; then
    packages=conda
else
    packages=none
fi

case $(uname -m) in
aarch64 | arm64) native=linux-aarch64 ;;
*) native=linux-64 ;;
esac

case $packages in
apt) python=/usr/bin/python3 ;;
conda)
    PATH=$conda/tools/bin:$conda/lab/bin:$PATH
    export BROKER_LAB_PREFIX="$conda/lab"
    python=$BROKER_LAB_PREFIX/bin/python3
    ;;
none) python=$(command -v python3 || true) ;;
*)
    echo "BROKER_PACKAGES must be apt, conda or none, not $packages" >&2
    exit 2
    ;;
esac

# One job for each core, but no more than one for each GiB, which a file that includes Asio can take.
jobs=$(getconf _NPROCESSORS_ONLN)
gibibytes=$((($(getconf _PHYS_PAGES) * $(getconf PAGESIZE) + (1 << 29)) >> 30))
jobs=${CMAKE_BUILD_PARALLEL_LEVEL:-$((gibibytes < 1 ? 1 : gibibytes < jobs ? gibibytes : jobs))}

say_what_to_install() {
    cat >&2 <<END
On Linux, put micromamba on PATH and run this again. Or install these yourself:
  to build   g++ 12 or clang 20, CMake 3.25, Ninja, patch, curl, and the development files of OpenSSL 3, zlib,
             Boost 1.81, spdlog, toml++, nlohmann/json, CLI11 and MIT Kerberos; later versions will do
  the demo   OpenSSH's client and server, sshpass, rsync, openssl, nss_wrapper, Python 3.9, Ansible with ansible.posix
  the tests  doctest, pytest, pytest-xdist, pexpect, asyncssh, bcrypt, git, tcsh, fish, perl, procps
END
}
