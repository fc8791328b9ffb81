# shellcheck shell=sh
# Runs on a source host, in a shell that reads the broker's commands from its stdin. It sets up a private
# folder with the stand-ins, reports their calls on stdout, and removes everything when stdin ends.
#
#   FOLDER/bin/ssh, rsync, sshpass   first on a carried command's PATH; the path is the same every time
#   FOLDER/NONCE/                    this shell's desk: the `calls` FIFO, and a folder for each call

# The broker sets these first.
: "${folder_name:?}" "${nonce:?}" "${ssh_script:?}" "${rsync_script:?}" "${sshpass_script:?}" "${relay_script:?}"
umask 077

# Publishes a program whole, as another desk's commands may be running it.
install_program() {
    printf '%s\n' "$2" >"$folder/bin/.$nonce" && chmod 700 "$folder/bin/.$nonce" &&
        mv -f "$folder/bin/.$nonce" "$folder/bin/$1"
}

# Anyone can guess the name, so an existing folder must prove to be ours and closed.
try_base() {
    case $1 in /*) ;; *) return 1 ;; esac
    case $1 in *[!A-Za-z0-9_./-]*) return 1 ;; esac
    folder=${1%/}/$folder_name
    mkdir "$folder" 2>/dev/null
    # shellcheck disable=SC2046 # the listing is split on purpose
    set -- $(ls -ldn "$folder" 2>/dev/null)
    case $1:$3 in drwx--[-S]---*:"$(id -u)") ;; *) return 1 ;; esac
    desk=$folder/$nonce
    mkdir -p "$desk" "$folder/bin" && mkfifo "$desk/calls" && install_program ssh "$ssh_script" &&
        "$folder/bin/ssh" --broker-probe && return 0
    remove_desk
    return 1
}

remove_desk() {
    rm -rf "$desk" "$desk.closed"
    # A desk whose shell was killed outright must not keep the folder for ever.
    for other in "$folder"/*/owner; do
        read -r owner <"$other" && ! kill -0 "$owner" && rm -rf "${other%/owner}"
    done
    [ "$(ls "$folder")" != bin ] || rm -rf "${folder:?}/bin"
    rmdir "$folder"
}

# reply CALL WORD: never blocks, even if the stand-in has gone.
reply() {
    [ ! -p "$desk/$1/reply" ] || (echo "$2" 1<>"$desk/$1/reply")
}

# finish CALL WORD TEXT: frees whoever still waits to open the call's FIFOs, and gives the last reply.
finish() {
    (exec 5<>"$desk/$1/up" 6<>"$desk/$1/down" && rm -f "$desk/$1/up" "$desk/$1/down")
    printf %s "$3" >"$desk/$1/text"
    reply "$1" "$2"
}

close_desk() {
    trap '' HUP TERM PIPE
    kill "$reporter"
    mv "$desk" "$desk.closed"
    open_desk=$desk desk=$desk.closed
    for call in "$desk"/[0-9]*; do
        finish "${call##*/}" lost ''
    done
    desk=$open_desk
    remove_desk
}

exec 2>/dev/null
if try_base "${TMPDIR:-/tmp}" || try_base /var/tmp || try_base "$HOME" || try_base /dev/shm; then
    echo $$ >"$desk/owner"
    printf '%s\n' "$relay_script" >"$desk/relay"
    install_program rsync "$rsync_script"
    command -v sshpass >/dev/null || install_program sshpass "$sshpass_script"
    exec 3<>"$desk/calls"
    while read -r call; do
        case $call in '' | *[!0-9]*) ;; *) cat "$desk/$call/request" ;; esac
    done <&3 &
    reporter=$!
    exec 3<&-
    trap close_desk EXIT
    trap exit HUP TERM PIPE
    printf '\nssh-broker-depot %s %s\n' "$folder" "${SHELL##*/}"
else
    printf '\nssh-broker-depot\n'
    exit 1
fi
