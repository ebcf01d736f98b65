# Sourced by every stand-in. It reports over loopback, since a sandbox lets it write no log.
task=${MULTICA_TASK_ID#T-} launch=$SRANDOM

# report WHAT [TEXT...] returns once the witness has logged it. The witness may first have the server killed.
report() {
  local witness
  exec {witness}<>/dev/tcp/127.0.0.1/7718 || exit 1
  printf '%s\0' "$1" "${task:-0}" "$MULTICA_AGENT_NAME" "$MULTICA_ISSUE_ID" "$launch" "$session" "${*:2}" >&"$witness"
  read -r -u "$witness" _ || exit 1
  exec {witness}>&-
}
