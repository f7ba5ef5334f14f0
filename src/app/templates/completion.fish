# Loaded at start-up, since some versions of fish never ask a git subcommand's own completion.
function __git_skillopt_candidates
    set -l word (commandline -ct)
    git-skillopt complete -- (commandline -opc) "$word" 2>/dev/null
end
complete -c git-skillopt -f -a '(__git_skillopt_candidates)'
complete -c git -n 'contains -- skillopt (commandline -opc)' -f -a '(__git_skillopt_candidates)'
