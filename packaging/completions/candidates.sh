#!/bin/sh
# What the bash, zsh and fish completions offer, so that the three agree.
#
#   candidates PROGRAM [WORD...] CURRENT
#
# The arguments are the command line up to the cursor. The first line printed is `files` if file names
# fit there too, `command N` if the words after the first N are a command of their own, or else `words`.
# Each further line is a candidate that starts with CURRENT.

ssh_flags="-4 -6 -A -a -B -b -C -c -D -E -e -F -f -G -g -i -J -L -l -m -N -n -O -o -p -Q -q -R -S -s -T -t -V -v -W"
commands="with login logout status run audit env doctor logs reload restart stop ssh sftp scp rsync"
inventory_flags="--ask-pass --ask-vault-pass --ask-vault-password --connection-password-file --extra-vars --inventory
    --limit --playbook-dir --private-key --user --vault-id --vault-password-file"

# The Host names in an ssh_config and what it includes: FILE FOLDER_OF_RELATIVE_INCLUDES DEPTH
configured_hosts() {
    [ -r "$1" ] && [ ! -d "$1" ] && [ "$3" -lt 8 ] || return 0
    awk '{ sub(/\r$/, ""); sub(/[ \t]#.*/, ""); sub(/=/, " "); keyword = tolower($1) }
         keyword == "host" || keyword == "include" {
             sub(/^[ \t]*[^ \t]+/, "")
             while (match($0, /"[^"]*"|[^ \t"]+/)) {
                 word = substr($0, RSTART, RLENGTH); $0 = substr($0, RSTART + RLENGTH)
                 gsub(/"/, "", word); print keyword, word
             }
         }' <"$1" | while read -r keyword word; do
        case $keyword:$word in
        host:*) printf '%s\n' "$word" && continue ;;
        include:/*) ;;
        include:\~/*) word=$HOME/${word#??} ;;
        *) word=$2/$word ;;
        esac
        IFS=''
        for file in $word; do
            (unset IFS && configured_hosts "$file" "$2" $(($3 + 1)))
        done
        unset IFS
    done
}

held_hosts() {
    "$(dirname -- "$0")/../../bin/broker" status --json 2>/dev/null |
        grep -Eo '"host":"[^"]*"|"names":\[[^]]*\]' | sed 's/^"[a-z]*"://' | tr -d '[]"' | tr , '\n'
}

# Without patterns, or anything that a shell would expand. A typed `user@` is kept, and $1 is appended.
hosts() {
    {
        held_hosts
        if [ "$command" != logout ] && [ "$command" != status ] && [ "$command" != run ]; then
            configured_hosts "${config:-$HOME/.ssh/config}" "$HOME/.ssh" 0
            [ -n "$config" ] || configured_hosts /etc/ssh/ssh_config /etc/ssh 0
        fi
    } | LC_ALL=C grep -x '[A-Za-z0-9_:][A-Za-z0-9_:.-]*' | sort -u | while read -r host; do
        printf '%s\n' "${current%"${current##*@}"}$host${1:-}"
    done
}

# offer KIND [WORDS]
offer() {
    echo "$1"
    set -f
    for word in ${2:-}; do
        case $word in "$current"*) printf '%s\n' "$word" ;; esac
    done
    exit 0
}

takes_value() {
    case $command:$1 in
    *:--for | *:--expires | *:--since | run:--timeout | run:--parallel | rsync:-e) ;;
    *:--inventory | *:--*-password-file | *:--playbook-dir | *:--private-key) ;;
    rsync:* | status:* | *:--*) return 1 ;;
    scp:-*[cDFiJloPSX] | sftp:-*[BbcDFiJloPRSsX]) ;;
    scp:* | sftp:*) return 1 ;;
    *:-*[BbcDEeFIiJLlmOoPpQRSWw]) ;;
    *) return 1 ;;
    esac
}

for current; do :; done
program=${1##*/}
shift
case $program in
brokerd) offer words "--check --detach --help --version" ;;
broker-*) command=${program#broker-} ;;
*)
    [ $# -gt 1 ] || offer words "$commands help --help --version"
    command=$1
    shift
    ;;
esac
if [ "$command" = with ]; then
    ours=2
    while [ $# -gt 1 ] && { [ "$1" = --fast ] || [ "$1" = --forget ]; }; do
        ours=$((ours + 1))
        shift
    done
    [ $# -gt 1 ] && [ "$1" = -- ] && offer "command $((ours + 1))"
    case $#:$current in 1:-*) offer words "--fast --forget --help" ;; esac
    offer "command $ours"
fi

config='' flag='' operands=0
while [ $# -gt 1 ]; do
    if [ -n "$flag" ]; then
        case $flag:$1 in
        *F:\~/*) config=$HOME/${1#??} ;;
        *F:*) config=$1 ;;
        esac
        flag=''
    elif takes_value "$1"; then
        flag=$1
    else
        case $1 in -*) ;; *) operands=$((operands + 1)) ;; esac
    fi
    shift
done

case $command:$flag in
*:) ;;
*:--for | *:--expires) offer words "30m 1h 8h 12h 1d" ;;
*:--since) offer words "1h 1d today yesterday" ;;
run:--timeout | run:--parallel) offer words ;;
*:--* | *:*[EFiS] | sftp:*b) offer files ;;
*:*J) offer words "$(hosts)" ;;
*:*O) offer words "check stop exit forward cancel" ;;
*) offer words ;;
esac

case $command:$current in
status:-*) offer words "--all --commands --help --json --watch" ;;
help:*) offer words "$commands" ;;
login:--*) offer words "$inventory_flags --expires --for --help --password-stdin --same-password" ;;
run:-*) offer words "$inventory_flags --group --help --json --parallel --timeout" ;;
doctor:--*) offer words "$inventory_flags --help" ;;
rsync:--*) offer words "$inventory_flags --carry --exclude-from --files-from --help --include-from --rsync-path" ;;
audit:-*) offer words "--help --json --since" ;;
logout:--*) offer words "--all --help" ;;
login:-* | logout:-* | doctor:-* | ssh:-*) offer words "$ssh_flags" ;;
env:*) offer words "--ansible-cfg --fast --help" ;;
logs:-*) offer words "--follow --help --lines --since" ;;
restart:* | stop:*) offer words "--force --help" ;;
reload:*) offer words --help ;;
*:-*) ;;
run:*) [ "$operands" -gt 0 ] || offer words "all $(hosts)" ;;
status:* | audit:* | login:* | logs:* | logout:* | doctor:*) offer words "$(hosts)" ;;
ssh:* | sftp:*) [ "$operands" -gt 0 ] || offer words "$(hosts)" ;;
scp:* | rsync:*) offer files "$(hosts :)" ;;
esac
offer words
