#!/bin/sh
# Installs what is missing, builds, and shows the broker at work on throw-away loopback hosts.
# With BROKER_BIN set, it only runs the demonstration, with the programs in that folder.
set -eu

here=$(dirname -- "$0")

if [ -z "${BROKER_BIN:-}" ]; then
    unset BROKER_BIN
    "$here/setup.sh" demo
    echo "Building into build/bin. The first time takes some minutes."
    "$here/build.sh"
fi
exec /usr/bin/python3 -B "$here/../tests/lab/demo.py"
