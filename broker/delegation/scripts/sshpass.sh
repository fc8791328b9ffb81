#!/bin/sh
# The sshpass shim, on a source host that has none. Ansible insists on it when the target has a password
# in the inventory, but the broker is logged in already, so the password is never read.

while getopts d:ef:hp:P:vV _; do :; done
shift $((OPTIND - 1))
exec "$@"
