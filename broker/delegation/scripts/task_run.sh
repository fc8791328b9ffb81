#!/bin/sh
# run GRANT PROGRAM...
# Starts Ansible's synchronize module on a source host. It comes after sudo and the task's own variables, so that
# neither can hide the shims.

export SSH_BROKER_GRANT="$1" PATH="${0%/*}:$PATH"
shift
exec /usr/bin/env "$@"
