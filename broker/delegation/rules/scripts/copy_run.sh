#!/bin/sh
# run GRANT PROGRAM...
# Starts the program that has a grant for one copy. It comes after sudo and the caller's own variables, so that
# neither can hide the shims.

export SSH_BROKER_GRANT="$1" PATH="${0%/*}:$PATH"
shift
exec /usr/bin/env "$@"
