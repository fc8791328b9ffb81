# shellcheck shell=sh
# Serves the shims of one command on a source host, in a shell that reads the broker's replies from its stdin.
# It reports their calls on stdout, and cleans up once stdin and the command have both ended.
#
#   FOLDER/bin/           the shims; the path is the same for every command, as plays record it
#   FOLDER/GRANT/         this command's: `pid`, `owner`, the relay script, and the `calls` FIFO
#   FOLDER/GRANT/CALL/    one call of the ssh shim, named by its pid
#
# All of that is private.

# The broker sets these first, and defines write_programs. `base` is empty unless this shell replaces one that has
# ended.
: "${base?}" "${folder_name:?}" "${grant_name:?}" "${relay_script:?}"
umask 077

# Anyone can guess the name, so an existing folder must prove to be ours and closed.
is_foreign() {
    # shellcheck disable=SC2046 # the listing is split on purpose
    set -- $(ls -ldn "$folder")
    case $1:$3 in : | drwx--[-S]---*:"$(id -u)") return 1 ;; esac
}

# Keeps the last command that leaves from removing the folder under one that arrives.
lock() {
    misses=0 waits=0
    until mkdir "$folder" || :; mkdir "$folder/lock"; do
        if is_foreign; then
            return 1
        elif [ ! -d "$folder/lock" ]; then
            [ $((misses += 1)) -lt 10 ] || return 1
        elif [ $((waits += 1)) -lt 100 ]; then
            sleep 0.05 || sleep 1
        else
            rmdir "$folder/lock" || return 1 # its holder was killed
            waits=0
        fi
    done
    if is_foreign; then
        unlock
        return 1
    fi
}

unlock() {
    rmdir "$folder/lock"
}

write_program() {
    printf '%s\n' "$2" >"$new/$1"
}

# A program is published whole, as other commands may be running it.
install_programs() {
    new=$grant/new
    write_programs && write_program probe '#!/bin/sh' && chmod 700 "$new"/* && "$new/probe" && rm "$new/probe" &&
        mv -f "$new"/* "$folder/bin/" &&
        write_program relay "$relay_script" && echo $$ >"$new/owner" && mkfifo "$new/calls" &&
        mv -f "$new"/* "$grant/"
}

try_base() {
    case $1 in /*) ;; *) return 1 ;; esac
    case $1 in *[!A-Za-z0-9_./-]*) return 1 ;; esac
    folder=${1%/}/$folder_name
    grant=$folder/$grant_name
    if ! lock; then
        is_foreign || rmdir "$folder"
        return 1
    fi
    mkdir -p "$grant/new" "$folder/bin"
    unlock
    install_programs && return 0
    remove_grant
    return 1
}

find_base() {
    if [ -n "$base" ]; then
        try_base "$base"
    else
        try_base "${TMPDIR:-/tmp}" || try_base /var/tmp || try_base "$HOME" || try_base /dev/shm
    fi
}

# is_running FILE, which holds a pid. /proc also shows a process that sudo has made root's.
is_running() {
    read -r pid <"$1" || return 1
    if read -r _ _ state _ <"/proc/$pid/stat"; then [ "$state" != Z ]; else kill -0 "$pid"; fi
}

remove_grant() {
    rm -rf "$grant"
    # One whose shell was killed outright must not keep the folder for ever.
    for other in "$folder"/*/owner; do
        other=${other%/*}
        [ ! -f "$other/owner" ] || is_running "$other/owner" || is_running "$other/pid" || rm -rf "$other"
    done
    lock || return
    set -- "$folder"/grant-*
    [ -e "$1" ] || rm -rf "${folder:?}/bin"
    rmdir "$folder/lock" "$folder"
}

is_ours() {
    read -r owner <"$grant/owner" && [ "$owner" = $$ ]
}

# Without its shims, a command that is still running would find the source's own ssh.
clean_up_after_command() {
    while is_ours && is_running "$grant/pid"; do
        sleep 1
    done
    ! is_ours || remove_grant
}

report_calls() {
    while read -r call word; do
        case $call in '' | *[!0-9]*) continue ;; esac
        if [ "$word" = ack ]; then printf '%s\0' "$call" ack 0; else cat "$grant/$call/request"; fi
    done
}

# The broker calls this: reply CALL WORD TEXT. It never blocks, even if the shim has gone.
reply() {
    printf '' >"$grant/$1/request"
    printf %s "$3" >"$grant/$1/text"
    [ ! -p "$grant/$1/reply" ] || (echo "$2" 1<>"$grant/$1/reply")
    echo "$1 ack" >&4 || exit
}

exec 2>/dev/null
if find_base; then
    # The reporter is the only reader, and this shell the only lasting writer, so each ends with the other.
    # shellcheck disable=SC2094
    exec 3<>"$grant/calls" 4>"$grant/calls" 3<"$grant/calls"
    (exec <&3 4>&- && report_calls) &
    exec 3<&-
    trap 'exec </dev/null >/dev/null 4>&-; trap "" HUP PIPE; clean_up_after_command &' EXIT
    trap exit HUP TERM PIPE
    printf '\n%s %s %s\n' ssh-broker-ready "$folder" "${SHELL##*/}"
else
    printf '\n%s\n' ssh-broker-ready
    exit 1
fi
