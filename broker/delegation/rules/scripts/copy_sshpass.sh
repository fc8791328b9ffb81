#!/bin/sh
# sshpass -dDESCRIPTOR RSYNC OPTION... FROM TO
# Takes the place of sshpass for a program with a grant, and gives its rsync the broker as a remote shell.
# The program's "password" is the grant's key, which shows another user the way in; see shim_shell.sh.

[ $# -gt 3 ] || exit 0
{ read -r key <"/dev/fd/${1#-d}" && read -r SSH_BROKER_DOOR <"${0%/*/*}/$SSH_BROKER_GRANT.$key"; } 2>/dev/null
export SSH_BROKER_DOOR RSYNC_PROTECT_ARGS=0
shift

# Ours go last among the options, where they win. The broker has the user's own --rsync-path.
left=$#
for word; do
    shift
    [ $((left -= 1)) -ne 1 ] ||
        set -- "$@" --blocking-io --rsh="${0%/*}/carry --grant $SSH_BROKER_GRANT" --rsync-path=rsync
    set -- "$@" "$word"
done
exec "$@"
