#!/bin/sh
# Clones the last commit from a local git URL and runs the quick start there, as a new user would.
# It builds everything, so tests/run.sh leaves it out.
set -eu

root=$(CDPATH='' cd -- "$(dirname -- "$0")/../.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
trap 'exit 1' HUP INT TERM

git clone --quiet "file://$root" "$work/ssh-broker"
cd "$work/ssh-broker"
env -u BROKER_BIN packaging/quickstart.sh

if [ -n "$(git status --porcelain)" ]; then
    git status --short >&2
    echo "clone.sh: the quick start changed the work tree" >&2
    exit 1
fi
echo "clone.sh: a fresh clone builds and runs"
