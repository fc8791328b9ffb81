#!/bin/sh
# The ssh shim on a source host. It passes its arguments to the broker, which either carries the connection
# or leaves it to the real ssh. shim_shell.sh describes the folders.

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

# Prints the number of a process's terminal, which is 0 if it has none.
terminal_of() (
    read -r line <"/proc/$1/stat" || exit
    # shellcheck disable=SC2086 # the fields are split on purpose
    set -- ${line##*) }
    echo "$5"
)

# Not so under sshpass or expect, which answer on a terminal of their own.
prompts_on_the_commands_terminal() {
    read -r command <"$grant/pid" && theirs=$(terminal_of "$command") || return 1
    [ "$theirs" != 0 ] && [ "$theirs" = "$(terminal_of $$)" ] && [ -z "$SSH_ASKPASS_REQUIRE" ]
}

# pass_on HINT ARGUMENT...
pass_on() {
    hint=$1
    shift
    status=255
    if real=$(real_program ssh) && [ -n "$real" ]; then
        if [ "$reply" != pass ] && prompts_on_the_commands_terminal 2>/dev/null; then
            set -- -o BatchMode=yes "$@"
        fi
        "$real" "$@" 4<&- 6>&- 7<&-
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

# Open to all, as sudo may have made us root while the relay is not. The grant's folder is private.
write_request() (
    umask 0
    rm -rf "$call" && mkdir "$call" && mkfifo "$call/up" "$call/down" "$call/reply" || exit
    printf '%s\0' $$ call $# "$@" >"$call/request"
)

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
    # openrsync, as on macOS, ignores --blocking-io, and dd and cat die on a non-blocking stream.
    perl -e 'use Fcntl; fcntl($_, F_SETFL, fcntl($_, F_GETFL, 0) & ~O_NONBLOCK) for *STDIN, *STDOUT'
    # BusyBox's cat uses sendfile, which locks the FIFO against its reader while it waits on a socket.
    if command -v dd >/dev/null; then copy='dd bs=262144'; else copy='cat'; fi
    exec 3<&0
    $copy <&3 >&6 7<&- &
    helper=$!
    exec 6>&-
    if ! cat <&7; then
        kill $helper
        cat <&7 >/dev/null
    fi
    echo end >&4
    while read -r word <&4 && [ "$word" != end ]; do
        reply=$word
    done
}

reply=
if [ -z "$SSH_BROKER_GRANT" ] || [ ! -p "$grant/calls" ]; then
    pass_on "broker: the command that carried this grant has ended" "$@"
fi
helper=
trap 'kill $helper 2>/dev/null; rm -rf "$call"' EXIT
# A failing rsync sends this and leaves. The target's own account of the failure is a moment behind.
trap '' USR1
if ! write_request "$@" 2>/dev/null; then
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
pass | unseen) pass_on "$(cat <"$call/text")" "$@" ;;
[0-9]*)
    cat <"$call/text" >&2
    exit "$reply"
    ;;
esac
without_broker "broker: the source lost its connection to the broker" "$@"
