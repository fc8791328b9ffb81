# shellcheck shell=bash
# Completion for ssh-broker. It works with or without the bash-completion package.

_broker() {
    local here typed kind skipped word
    local -a words found
    here=$(dirname -- "$(realpath -- "${BASH_SOURCE[0]}")")

    # COMP_WORDS is also split at @ and :, which belong to a destination.
    typed=${COMP_LINE:0:COMP_POINT}
    # shellcheck disable=SC2162 # a backslash keeps a space in its word
    read -a words <<<"$typed"
    [[ $typed != *[^\\][[:space:]] ]] || words+=("")
    mapfile -t found < <("$here/../../ssh-broker/candidates" "${words[@]}")
    read -r kind skipped <<<"${found[0]}"

    COMPREPLY=()
    if [[ $kind == command ]]; then
        if declare -F _command_offset >/dev/null; then
            _command_offset "$skipped"
        elif ((COMP_CWORD == skipped)); then
            mapfile -t COMPREPLY < <(compgen -c -- "$2")
        else
            compopt -o default
        fi
        return
    fi

    # Readline replaces only $2, the end of the word.
    for word in "${found[@]:1}"; do
        COMPREPLY+=("${word:${#words[-1]}-${#2}}")
    done
    if [[ $kind == files && ${#COMPREPLY[@]} == 0 ]]; then
        [[ ${words[-1]} == *:* ]] || compopt -o default
    elif [[ $kind == files ]]; then
        compopt -o nospace
        mapfile -t -O "${#COMPREPLY[@]}" COMPREPLY < <(compgen -f -- "$2" | while IFS= read -r word; do
            printf '%q\n' "$word"
        done)
    fi
}

complete -F _broker broker broker-ssh broker-sftp broker-scp broker-rsync brokerd
