# Fish's completion of git asks this one about `git skillopt`.
complete -c git-skillopt -f -a '(git-skillopt complete -- (commandline -opc) (commandline -ct) 2>/dev/null)'
