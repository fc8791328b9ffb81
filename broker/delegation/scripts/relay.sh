# shellcheck shell=sh
# Joins one call's FIFOs to the channel that runs this. Only the first cat holds stdout, so that the end of
# the stand-in's input reaches the broker while data still flows the other way.

call=${0%/*}/$1
exec 2>/dev/null
cat "$call/up" &
exec >/dev/null
# Not cat if it can be helped, for the reason in ssh.sh: some servers give us a socket too.
if command -v dd >/dev/null; then dd bs=262144; else cat; fi >"$call/down"
kill $!
