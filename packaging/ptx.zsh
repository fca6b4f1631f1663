#compdef ptx ptx-transfer

local -a subcommands=(
  'send:send files and folders'
  'receive:receive them, or resume'
  'verify:compare a copy with its source'
  'ls:list runs and checkpoints'
  'check:compare a store with its records'
  'copy:copy from one store to another'
  'prune:delete older checkpoints from a store'
  'rm:delete one run or one checkpoint from a store'
  'code:print a fresh code'
  'relay:run a relay'
)
local -a help=('(- *)'{-h,--help}'[show help]')
local -a access=(
  '--code=[use this code]:code: '
  '--seal[the store is compressed and encrypted under the code]'
  '*--checkpoints=[what matches is a checkpoint]:glob: '
  '--streams=[parallel connections]:number from 1 to 32: '
  '--stall-timeout=[reconnect after this much silence]:seconds: '
  '--timeout=[give up after this long without progress]:seconds: '
  '--cacert=[trust these certificates]:PEM file:_files'
  '--billing-project=[who pays for a requester-pays bucket]:project: '
  '--json[print one JSON event a line]'
  '(-q --quiet)'{-q,--quiet}'[print only the command and problems]'
  '(-v --verbose)'{-v,--verbose}'[name every file and retry]'
)
local -a transfer=(
  $access
  '(--server --relay)'{--server,--relay}'=[the relay]:URL:_urls'
  '*--include=[transfer only what matches]:glob: '
  '*--exclude=[leave out what matches]:glob: '
  '--latest[only the newest finished checkpoint]'
  '--best[only the best checkpoint]'
  '--weights-only[leave out optimizer, scheduler and random state]'
  '--limit-rate=[bytes a second at most]:size: '
)
local -a writing=(
  '--overwrite[replace what differs]'
  '*--base=[a model that both ends hold, by its path or hf address, or other files to reuse]:file:_files'
  '(-n --dry-run)'{-n,--dry-run}'[list what would move]'
)
local stores='{compadd -S "" gdrive:// gs:// s3:// file:///}'
local -a fetching=(
  '(-o --output)'{-o+,--output=}'[the destination]:folder:_directories'
  "*:code or address:$stores"
)

if (( CURRENT == 2 )); then
  _arguments $help '(- *)--version[print the version]' '1:command:{_describe command subcommands}'
  return
fi

shift words
(( CURRENT-- ))
case $words[1] in
  send)
    _arguments -S $help $transfer $writing \
      '--chunk-size=[the unit of checking and repair]:size: ' \
      '--compress=[whether to compress]:when:(auto always never)' \
      '--name=[what a pipe arrives as]:name: ' \
      '--watch[keep sending what is new]' \
      '--settle=[how long a file must stay unchanged]:seconds: ' \
      '--ready-file=[what marks a checkpoint as finished]:name: ' \
      '--remove-sent[delete checkpoints once they are confirmed]' \
      '--keep-last=[spare this many of the newest]:number: ' \
      '--prune=[keep this many of the newest in the store]:number: ' \
      '--in-parts[other machines hold the rest of each save]' \
      '--commands[hear of finished saves on stdin]' \
      '*:file:_files'
    ;;
  receive)
    _arguments -S $help $transfer $writing $fetching \
      '--no-follow[take what a watch has finished, and exit]' \
      '--extract[unpack verified archives]' \
      '--sha256=[the digest that a download must have]:hex digest: '
    ;;
  verify) _arguments -S $help $transfer $fetching ;;
  ls) _arguments -S $help $transfer '--files[list files]' "*:code or address:$stores" ;;
  check) _arguments -S $help $transfer ":store:$stores" ;;
  copy)
    _arguments -S $help $transfer \
      '--overwrite[replace what differs]' \
      '(-n --dry-run)'{-n,--dry-run}'[list what would move]' \
      '--to-profile=[the AWS profile of the destination]:profile: ' \
      ":source:$stores" ":destination:$stores"
    ;;
  rm)
    _arguments -S $help $access \
      '--overwrite[even if a sender was at work there within the hour]' \
      '(-n --dry-run)'{-n,--dry-run}'[list what would go]' \
      ":store:$stores"
    ;;
  prune)
    _arguments -S $help $access \
      '--keep-last=[keep this many of the newest]:number: ' \
      '(-n --dry-run)'{-n,--dry-run}'[list what would go]' \
      ":store:$stores"
    ;;
  code) _arguments $help ;;
  relay)
    _arguments $help \
      '--listen=[where to listen]:host and port: ' \
      '--tls-cert=[serve HTTPS with this certificate chain]:PEM file:_files' \
      '--tls-key=[the key of the certificate]:PEM file:_files' \
      '--max-connections=[refuse clients beyond this many]:number: ' \
      '--stall-timeout=[drop a client that holds up a transfer]:seconds: ' \
      '--wait-timeout=[drop a client that waits this long]:seconds: '
    ;;
esac
