#!/bin/sh
# The ssh shim on a source host. It passes its arguments to the broker, which either carries the connection
# or leaves it to the real ssh, unable to prompt. shim_host.sh describes the folders.

[ "$1" != --broker-probe ] || exit 0
grant=${0%/*/*}/$SSH_BROKER_GRANT
call=$grant/$$

# Prints the first program of that name on PATH that is not a shim.
real_program() (
    IFS=:
    set -f
    for place in $PATH; do
        case $place in */.ssh-broker-*/bin) continue ;; esac
        [ -x "${place:-.}/$1" ] && [ ! -d "${place:-.}/$1" ] && echo "${place:-.}/$1" && exit
    done
)

# pass_on HINT ARGUMENT...
pass_on() {
    hint=$1
    shift
    status=255
    if real=$(real_program ssh) && [ -n "$real" ]; then
        "$real" -o BatchMode=yes "$@" 4<&- 6>&- 7<&-
        status=$?
    fi
    [ "$status" -ne 255 ] || printf '%s\n' "$hint" >&2
    exit "$status"
}

# without_broker REASON ARGUMENT...
# An rsync might have been carried, and the source may know another host by that name, so it must fail.
without_broker() {
    case " $* " in *" --server "*) ;; *) pass_on "$@" ;; esac
    printf '%s\n' "$1" >&2
    exit 255
}

# Fails if nobody is reading.
announce() (
    # shellcheck disable=SC2094
    exec 8<>"$grant/calls" 9>"$grant/calls" 8<&-
    echo $$ >&9
)

# Once a second, as the shell that reads the calls may be replaced. Five misses in a row end the wait.
keep_announcing() {
    misses=0
    while [ $misses -lt 5 ] && kill -0 $$; do
        if announce; then misses=0; else misses=$((misses + 1)); fi
        sleep 1
    done
    echo lost >&4
}

# Ends when the relay does. The broker has sent the status by then, if it is ever to come.
copy_both_ways() {
    # BusyBox's cat uses sendfile, which locks the FIFO against its reader while it waits on a socket.
    if command -v dd >/dev/null; then copy='dd bs=262144'; else copy='cat'; fi
    exec 3<&0
    $copy <&3 >&6 7<&- &
    helper=$!
    exec 6>&-
    cat <&7 || cat <&7 >/dev/null
    echo end >&4
    while read -r word <&4 && [ "$word" != end ]; do
        reply=$word
    done
}

if [ -z "$SSH_BROKER_GRANT" ] || [ ! -p "$grant/calls" ]; then
    pass_on "broker: the command that carried this grant has ended" "$@"
fi
helper=
trap 'kill $helper 2>/dev/null; rm -rf "$call"' EXIT
# A failing rsync sends this and leaves. The target's own account of the failure is a moment behind.
trap '' USR1
# Open to all, as sudo may have made us another user than the relay. The grant's folder is private.
if ! (umask 0 && rm -rf "$call" && mkdir "$call" && mkfifo "$call/up" "$call/down" "$call/reply" &&
    printf '%s\0' $$ call $# "$@" >"$call/request") 2>/dev/null; then
    without_broker "broker: cannot write in ${grant%/*} on the source; is its disk full?" "$@"
fi
# shellcheck disable=SC2094 # each is opened both ways first, so that no open blocks
exec 4<>"$call/up" 6>"$call/up" 4<>"$call/down" 7<"$call/down" 4<>"$call/reply"
(exec </dev/null >/dev/null 2>&1 6>&- 7<&- && keep_announcing) &
helper=$!
read -r reply <&4
kill $helper 2>/dev/null
helper=

if [ "$reply" = go ]; then
    copy_both_ways 2>/dev/null
fi
case $reply in
pass) pass_on "$(cat "$call/text")" "$@" ;;
[0-9]*)
    cat "$call/text" >&2
    exit "$reply"
    ;;
esac
without_broker "broker: the source lost its connection to the broker" "$@"
