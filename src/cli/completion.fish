# fish completion for felloe, which is asked for the candidates.

function __felloe_answer
    set -l words (commandline -opc)
    set -l program (string replace -r '^~/' "$HOME/" -- $words[1])
    set -l line (string join ' ' -- (string escape -- $words) "$(commandline -ct)")
    $program completion fish --line "$line" 2>/dev/null
end

function __felloe_wants_paths
    contains -- (__felloe_answer)[1] files folders
end

complete -c felloe -f -a '(__felloe_answer)[3..]'
complete -c felloe -F -n __felloe_wants_paths
