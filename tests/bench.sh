#!/bin/sh
# Installs what is missing, builds, and runs the benchmark. Its arguments choose the works; try --list.
set -eu

root=$(CDPATH='' cd -- "$(dirname -- "$0")/.." && pwd)
. "$root/packaging/system.sh"

"$root/packaging/setup.sh" bench
"$root/tests/run.sh" --build-only >&2
export BROKER_ANSIBLES="${BROKER_ANSIBLES:-$root/build/ansibles}"
export BROKER_NEW_SSHD="${BROKER_NEW_SSHD:-$root/build/openssh/bin/sshd}"
PYTHONPATH=$root/tests exec "$python" -B -m bench "$@"
