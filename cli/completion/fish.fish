# Completion for tunefarm. It reads the commands and flags from --help, so it is never out of date.
function __tunefarm_words
    set -l words (commandline -opc)
    if test (count $words) -eq 1
        $words[1] --help | sed -n '/^Subcommands:/,/^$/s/^  \([a-z]*\) .*/\1/p'
    else if string match -q -- '-*' (commandline -ct)
        $words[1..2] --help 2>/dev/null | sed -n 's/^  \(-.,\)\{0,1\}\(--[a-z-]*\).*/\2/p'
    end
end
complete -c tunefarm -n __fish_use_subcommand -f
complete -c tunefarm -a '(__tunefarm_words)'
