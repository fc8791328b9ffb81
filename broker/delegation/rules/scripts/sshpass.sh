#!/bin/sh
# The sshpass shim, on a source host that has none. A caller may insist on it when the target has a password,
# but the broker is logged in already, so the password is never read.

while getopts d:ef:hp:P:vV _; do :; done
shift $((OPTIND - 1))
exec "$@"
