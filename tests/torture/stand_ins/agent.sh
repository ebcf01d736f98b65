# Sourced by every agent: it takes its directory, and reads its prompt. With arguments, it stands in for Claude Code.
[[ $1 == --version ]] && exec echo 9999.0.0
source "${0%/*}/report.sh"
speaks_json=$# session=session-$launch
[[ " $* " =~ " --resume "([^ ]+) ]] && session=${BASH_REMATCH[1]}
RANDOM=$((SEED * 100003 + task))

# The kernel is the witness: these locks last until the last descendant is gone, whatever the server believes.
cd -P . && here=$PWD
report started "$here"
claim() { exec {held}<"$2" && { flock --nonblock "$1" "$held"; (($? != 1)) || report collided "$2"; }; }
claim --exclusive "$here"
above=${here%/*}
while [[ $above == "$PLACES"/* ]]; do
  claim --shared "$above"
  above=${above%/*}
done

say() {
  ((speaks_json)) || { echo "$1" && return; }
  echo "{\"type\": \"assistant\", \"message\": {\"content\": [{\"type\": \"text\", \"text\": \"$1\"}]}}"
}

# finish IS_ERROR ANSWER
finish() {
  [[ $1 == false ]] && report finished
  ((speaks_json)) && echo "{\"type\": \"result\", \"is_error\": $1, \"result\": \"$2\"}" || echo "$2"
  [[ $1 == false ]]
  exit
}

# listen SECONDS succeeds if a message came on its input. As in Claude Code, the session has it before the receipt goes.
listen() {
  local line
  ((speaks_json)) || { sleep "$1"; return 1; }
  read -r -t 0 || sleep "$1"
  while read -r -t 0 && IFS= read -r line; do
    [[ $line =~ \"uuid\":\ \"([^\"]+) ]] || continue
    report steered "$line"
    echo "{\"type\": \"command_lifecycle\", \"command_uuid\": \"${BASH_REMATCH[1]}\", \"state\": \"started\"}"
    return
  done
  return 1
}

# post PATH JSON succeeds if the server says that it did.
post() {
  local server code
  exec {server}<>"/dev/tcp/127.0.0.1/${MULTICA_SERVER_URL##*:}" || return
  printf 'POST /api/%s HTTP/1.1\r\nHost: 127.0.0.1\r\nAuthorization: Bearer %s\r\nContent-Length: %d\r\n\r\n%s' \
    "$1" "$MULTICA_TOKEN" ${#2} "$2" >&"$server"
  read -r _ code _ <&"$server" && [[ $code == 20? ]]
}

# It sheds its parent, session and environment, and ignores SIGTERM.
leave_a_process() { (trap '' TERM && env -i "$(type -P setsid)" "$(type -P sleep)" 100000 &); }

# A tool whose `cat` was killed has not read its prompt, and must not complete. Claude Code's input stays open.
if ((speaks_json)); then IFS= read -r prompt; else prompt=$(cat); fi || exit 1
report heard "$prompt"
((speaks_json)) && echo "{\"type\": \"system\", \"subtype\": \"init\", \"session_id\": \"$session\"}" && say Begun.
