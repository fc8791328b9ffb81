#!/bin/sh
# Installs other releases of Ansible into build/ansibles, unless they are there. It needs micromamba and apt.
#
#   newest   Debian unstable's, with its collections and Mitogen, on conda-forge's Python
#   2.N      each release from 2.15 on that conda-forge has, with those same collections
set -eu

root=$(CDPATH='' cd -- "$(dirname -- "$0")/.." && pwd)
. "$root/packaging/debian_archive.sh"
ansibles=$root/build/ansibles

from_conda_forge() {
    verb=$1
    shift
    micromamba "$verb" --yes --quiet --override-channels --channel conda-forge "$@"
}

install_newest() {
    prefix=$ansibles/newest
    from_conda_forge create --prefix "$prefix" python=3.13 jinja2 pyyaml cryptography packaging resolvelib
    mkdir "$prefix/apt"
    add_source "$prefix/apt" deb "${BROKER_DEBIAN_MIRROR:-$(configured_mirror Debian)}" unstable
    private_apt "$prefix/apt" update
    (cd "$prefix/apt" && private_apt "$prefix/apt" download ansible-core ansible ansible-mitogen python3-mitogen)
    for package in "$prefix"/apt/*.deb; do
        dpkg-deb --extract "$package" "$prefix/apt/files"
    done
    mv "$prefix"/apt/files/usr/lib/python3/dist-packages/* "$prefix/lib/python3.13/site-packages/"
    for program in "$prefix"/apt/files/usr/bin/ansible*; do
        sed "1s|.*|#!$prefix/bin/python3|" "$program" >"$prefix/bin/${program##*/}"
        chmod +x "$prefix/bin/${program##*/}"
    done
    rm -rf "$prefix/apt"
    # The tests give Ansible no home to keep these in.
    "$prefix/bin/python3" -m compileall -q "$prefix/lib/python3.13/site-packages/ansible" >/dev/null || true
}

install_release() {
    [ "${1#2.}" -ge 18 ] && python=3.13 || python=3.11
    from_conda_forge create --prefix "$ansibles/$1" "ansible-core=$1" "python=$python"
    ln -s "$ansibles/newest/lib/python3.13/site-packages/ansible_collections" "$ansibles/$1/lib/python$python/site-packages/"
}

[ ! -e "$ansibles/complete" ] || exit 0
echo "installing other releases of Ansible into $ansibles" >&2
rm -rf "$ansibles"
install_newest
releases=$(from_conda_forge search --json ansible-core | sed -nE 's/^ *"version": "(2\.(1[5-9]|[2-9][0-9]))\..*/\1/p' | sort -u)
for release in ${releases:?conda-forge lists no ansible-core}; do
    install_release "$release"
done
touch "$ansibles/complete"
