#!/bin/sh
# Stands in for ssh on a source host. It passes its arguments to the broker, which either carries the
# connection or leaves it to the real ssh, unable to prompt.

[ "$1" != --broker-probe ] || exit 0
bin=${0%/*}

# Prints the first program of that name on PATH that is not a stand-in.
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
        "$real" -o BatchMode=yes "$@" 4<&-
        status=$?
    fi
    [ "$status" -ne 255 ] || printf '%s\n' "$hint" >&2
    exit "$status"
}

desk=${bin%/*}/${SSH_BROKER_GRANT%%.*}
call=$desk/$$
# Open to all, as sudo may have made us root while the desk's shell is not. The desk itself is private.
if [ -z "$SSH_BROKER_GRANT" ] || [ ! -p "$desk/calls" ] ||
    ! (umask 0 && rm -rf "$call" && mkdir "$call" && mkfifo "$call/up" "$call/down" "$call/reply" &&
        printf '%s\0' $$ "${SSH_BROKER_GRANT#*.}" $# "$@" >"$call/request") 2>/dev/null; then
    pass_on "broker: the command that carried this grant has ended" "$@"
fi
sender='' receiver='' timer=''
trap 'kill $sender $receiver $timer 2>/dev/null; rm -rf "$call"' EXIT
trap 'exit 255' HUP INT TERM PIPE
# A failing rsync sends this and leaves. The target's own account of the failure is a moment behind.
trap '(sleep 2 && kill $$) <&- >/dev/null 2>&1 3<&- & timer=$!' USR1
exec 3<&0 4<>"$call/reply"
echo $$ 1<>"$desk/calls"

await_reply() {
    until read -r reply <&4; do :; done
}

await_reply
if [ "$reply" = go ]; then
    # BusyBox's cat uses sendfile, which locks the FIFO against its reader while it waits on a socket.
    if command -v dd >/dev/null; then set -- dd bs=262144; else set -- cat; fi
    "$@" <&3 >"$call/up" 2>/dev/null &
    sender=$!
    cat "$call/down" 2>/dev/null &
    receiver=$!
    await_reply
    wait "$receiver"
    receiver=
fi
case $reply in
pass) pass_on "$(cat "$call/text")" "$@" ;;
[0-9]*)
    cat "$call/text" >&2
    exit "$reply"
    ;;
esac
echo "broker: the source lost its connection to the broker" >&2
exit 255
