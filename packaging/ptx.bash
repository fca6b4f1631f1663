# shellcheck shell=bash
# Completion for bash 3.2 and later. Where this offers nothing, bash offers file names.

_ptx_transfer() {
  local word=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]} choices='' choice
  local access='--help --code --seal --checkpoints --streams --stall-timeout --timeout --cacert --billing-project --json
    --quiet --verbose'
  local transfer="$access --server --relay --include --exclude --limit-rate --latest --best --weights-only"

  # Of --flag=value, only the value is completed. bash 4 and later make three words of it, and bash 3 one.
  if [ "$word" = = ]; then
    word=''
  elif [ "$previous" = = ]; then
    previous=${COMP_WORDS[COMP_CWORD - 2]}
  elif [[ $word == --*=* ]]; then
    previous=${word%%=*} word=${word#*=}
  fi

  if [ "$COMP_CWORD" = 1 ]; then
    choices='send receive verify ls check copy prune rm code relay --help --version'
  elif [ "$previous" = --compress ]; then
    choices='auto always never'
  elif [[ $COMP_CWORD == 2 && ${COMP_WORDS[1]} =~ ^(receive|verify|ls|check|copy|prune|rm)$ && $word != -* ]]; then
    choices='gdrive:// gs:// s3:// file:///'
    compopt -o nospace 2>/dev/null # bash 3 lacks it.
  elif [[ $word == -* ]]; then
    case ${COMP_WORDS[1]} in
      send)
        choices="$transfer --overwrite --dry-run --chunk-size --compress --watch --settle --ready-file --remove-sent
          --base --keep-last --prune --name --in-parts --commands"
        ;;
      receive) choices="$transfer --output --overwrite --dry-run --base --no-follow --extract --sha256" ;;
      verify) choices="$transfer --output" ;;
      ls) choices="$transfer --files" ;;
      check) choices=$transfer ;;
      copy) choices="$transfer --overwrite --dry-run --to-profile" ;;
      prune) choices="$access --keep-last --dry-run" ;;
      rm) choices="$access --overwrite --dry-run" ;;
      code) choices=--help ;;
      relay) choices='--help --listen --tls-cert --tls-key --max-connections --stall-timeout --wait-timeout' ;;
    esac
  fi

  COMPREPLY=()
  for choice in $choices; do
    [[ $choice != "$word"* ]] || COMPREPLY+=("$choice")
  done
}

complete -o default -F _ptx_transfer ptx ptx-transfer
