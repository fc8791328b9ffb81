#compdef broker broker-ssh broker-sftp broker-scp broker-rsync brokerd

local here=${functions_source[_broker]:A:h} result=1
local -a found expl
found=("${(@f)$("$here/../../ssh-broker/candidates" "${(@Q)words[1,CURRENT-1]}" "${(Q)PREFIX}")}")

case $found[1] in
command*)
    local skipped=${found[1]#command }
    shift $skipped words
    (( CURRENT -= skipped ))
    _normal && result=0
    ;;
files)
    _wanted hosts expl host compadd -S '' -- "${(@)found[2,-1]}" && result=0
    _files && result=0
    ;;
*)
    _wanted values expl argument compadd -- "${(@)found[2,-1]}" && result=0
    ;;
esac
return result
