#!/bin/sh
# The rsync shim on a source host. rsync gives its transport a non-blocking stdout unless told
# otherwise, and cat dies on that.

IFS=:
set -f
for place in $PATH; do
    case $place in */.ssh-broker-*/bin) continue ;; esac
    if [ -x "${place:-.}/rsync" ] && [ ! -d "${place:-.}/rsync" ]; then
        case $1 in --server | --daemon) ;; *) set -- --blocking-io "$@" ;; esac
        exec "${place:-.}/rsync" "$@"
    fi
done
echo "broker: rsync is not installed on the source" >&2
exit 127
