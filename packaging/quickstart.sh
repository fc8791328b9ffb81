#!/bin/sh
# Installs what is missing, builds, and shows the broker at work on throw-away loopback hosts.
# With BROKER_BIN set, it only runs the demonstration, with the programs in that folder.
set -eu

root=$(CDPATH='' cd -- "$(dirname -- "$0")/.." && pwd)
. "$root/packaging/system.sh"

if [ -z "${BROKER_BIN:-}" ]; then
    unset BROKER_BIN
    "$root/packaging/setup.sh" demo
    echo "Building into build/bin. The first time takes some minutes."
    "$root/packaging/build.sh"
fi
exec "$python" -B "$root/tests/lab/demo.py"
