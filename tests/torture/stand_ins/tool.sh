#!/usr/bin/env bash
# The agent of the triggers. It answers, fails, hangs, delegates, or leaves a process.
source "${0%/*}/agent.sh"

delegate() {
  post issues "{\"title\": \"mark-by$launch\", \"assignee\": \"a\", \"parent\": \"$MULTICA_ISSUE_ID\"}" &&
    report delegated "mark-by$launch"
}

echo "$task" >"work-$((RANDOM % 3)).txt"
echo "$task" >"$TMPDIR/litter"
((RANDOM % 4)) || leave_a_process
listen "0.$((RANDOM % 3))$((RANDOM % 10))"
case $((RANDOM % 40)) in
  0) sleep 100000 ;;
  1 | 2 | 3 | 4) finish true "API Error: Connection error. ECONNRESET" ;;
  5 | 6) seq 2000 ;;
  7 | 8) finish false "@b over to you" ;;
  9 | 10) [[ $MULTICA_ISSUE_ID ]] && delegate ;;
esac
finish false "Done with $task."
