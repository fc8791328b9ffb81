# shellcheck shell=sh
# Joins one call of the ssh shim to the session that runs this. Each FIFO is first opened both ways, so that
# no open can block: if the shim has gone, the copies end at once.

call=${0%/*}/$1
exec 2>/dev/null
[ -p "$call/reply" ] || exit 1
# shellcheck disable=SC2094
exec 3<>"$call/up" 4<"$call/up" 3<>"$call/down" 5>"$call/down" 3>&-
echo go 1<>"$call/reply"
# Only this cat holds stdout, so the end of the shim's input reaches the broker while data still flows back.
cat <&4 5>&- &
exec >/dev/null 4<&-
# Not cat if it can be helped, for the reason in ssh.sh: some servers give us a socket too.
if command -v dd >/dev/null; then dd bs=262144; else cat; fi >&5
kill $!
