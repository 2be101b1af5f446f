#compdef felloe
# zsh completion for felloe, which is asked for the candidates.

_felloe() {
  local -a answer finished unfinished
  local item word help program=${(Q)words[1]}
  answer=("${(@f)$(${program/#\~\//$HOME/} completion zsh --line \
    "${(j: :)words[1,CURRENT-1]} ${compstate[quote]}$PREFIX" 2>/dev/null)}")
  for item in "${(@)answer[3,-1]}"; do
    word=${item%%$'\t'*} help=${item#*$'\t'}
    item=${${word//\\/\\\\}//:/\\:}${help:+:$help}
    if [[ $word == *= ]]; then unfinished+=("$item"); else finished+=("$item"); fi
  done
  local outcome=1
  _describe felloe finished -- unfinished -S '' && outcome=0
  [[ $answer[1] == none ]] || compset -P 1 '--*='
  case $answer[1] in
    files) _files && outcome=0 ;;
    folders) _files -/ && outcome=0 ;;
  esac
  return outcome
}

# From $fpath this file is the function's body; otherwise it is being sourced.
if [[ $funcstack[1] == _felloe ]]; then _felloe "$@"; else compdef _felloe felloe; fi
