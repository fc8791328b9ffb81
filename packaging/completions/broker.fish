# Completion for ssh-broker.

set -g __broker_candidates (dirname (realpath (status filename)))/../../ssh-broker/candidates

function __broker_complete
    set -l words (commandline -opc)
    set -l current (commandline -ct)
    set -l found ($__broker_candidates $words "$current")
    switch "$found[1]"
        case 'command *'
            set -e words[1..(string split ' ' $found[1])[2]]
            complete -C (string join ' ' -- (string escape -- $words) "$current")
        case files
            __fish_complete_path "$current"
    end
    string join \n -- $found[2..]
end

for program in broker broker-ssh broker-sftp broker-scp broker-rsync brokerd
    complete -c $program -e
    complete -c $program -f -a '(__broker_complete)'
end
