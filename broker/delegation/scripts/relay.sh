# shellcheck shell=sh
# Joins one call's FIFOs to the channel that runs this. Only the first cat holds stdout, so that the end of
# the stand-in's input reaches the broker while data still flows the other way.

call=${0%/*}/$1
exec 2>/dev/null
cat "$call/up" &
exec >/dev/null
cat >"$call/down"
kill $!
