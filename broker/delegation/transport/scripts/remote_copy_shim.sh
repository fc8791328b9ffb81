# shellcheck shell=sh
# rsync's remote shell under remote_copy.sh. It reports its arguments, and joins rsync to the session, which is on
# descriptors 3 and 4. The broker adds the target's status and errors itself.

printf '%s\0' 0 call $# "$@" >&4
if ! read -r _ <&3; then
    echo "broker: this grant was for one connection, and has been used" >&2
    exit 255
fi
exec 5<&0 2>/dev/null
# openrsync, as on macOS, ignores --blocking-io, and dd and cat die on a non-blocking stream.
perl -e 'use Fcntl; fcntl($_, F_SETFL, fcntl($_, F_GETFL, 0) & ~O_NONBLOCK) for *STDIN, *STDOUT'
# BusyBox's cat uses sendfile, which locks a pipe against its other end while it waits on a socket.
if command -v dd >/dev/null; then copy='dd bs=262144'; else copy='cat'; fi
$copy <&5 >&4 3<&- &
exec 4>&-
$copy <&3
kill $!
exit 0
