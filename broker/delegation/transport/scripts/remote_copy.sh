# shellcheck shell=sh
# Runs `broker rsync` on the source, in one session and without touching a file. The session's streams are:
#
#   stdin, stdout   rsync's connection to the target, by way of remote_copy_shim.sh
#   stderr          rsync's stdout and its stderr, where a NUL switches from one to the other
#
# The broker first defines SSH_BROKER_SHIM, run_rsync, and file_list for its stdin.

export SSH_BROKER_SHIM RSYNC_RSH="sh -c 'eval \"\$SSH_BROKER_SHIM\"' ssh"

mark_errors() {
    while IFS= read -r line || [ -n "$line" ]; do
        printf '\0%s\n\0' "$line"
    done
}

# One command, so that the shell has read all of this before stdin carries data.
{
    if ! command -v rsync >/dev/null; then
        echo "broker: rsync is not installed on the source" >&2
        exit 127
    fi
    exec 3<&0 4>&1
    printf '\0' >&2
    status=$({ {
        file_list | run_rsync 2>&1 >&5 5>&- 6>&-
        echo $? >&6
    } | mark_errors >&5; } 5>&2 6>&1)
    exit "${status:-255}"
}
