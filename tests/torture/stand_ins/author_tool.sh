#!/usr/bin/env bash
# An agent in a project. Each launch adds a file with a name of its own. The first also plays its issue's `trait-`.
source "${0%/*}/agent.sh"
shopt -s nullglob
own=work/$MULTICA_ISSUE_ID.$MULTICA_AGENT_NAME
earlier=("$own".*)
((${#earlier[@]} == 0)) && [[ $prompt =~ trait-([a-z0-9-]+) ]] && trait=${BASH_REMATCH[1]}

mend() {
  local file twins
  for file in work/"$MULTICA_ISSUE_ID".*.{bad,left-*,right-*}; do
    twins=(work/*.{left,right}-"${file##*-}")
    [[ $file == *.bad || ${#twins[@]} == 2 ]] && rm -f "$file"
  done
}

((RANDOM % 4)) && [[ -w $PLACES ]] || leave_a_process
mkdir -p work
mend
echo "$launch" >"$own.$launch" || exit 1
case $trait in
  bad | left-* | right-*) echo "$launch" >"$own.$trait" ;;
  listens) for _ in {1..600}; do listen 0.1 && break || say Waiting.; done ;;
  deaf) for _ in {1..600}; do sleep 0.1 && say Waiting.; done ;;
  limited) [[ $MULTICA_AGENT_NAME == limited ]] && report limited &&
    finish true "You've hit your usage limit. Try again in 10 minutes." ;;
  asks) post "issues/$MULTICA_ISSUE_ID/ask" "{\"question\": \"mark-q$launch\"}" && report asked "mark-q$launch" ;;
esac

# A kill at this report finds it as in the middle of a `git commit`.
read -r _ git_folder <.git && : >"$git_folder/index.lock"
[[ -w $PLACES ]] && report working unconfined || report working confined
rm -f "$git_folder/index.lock"
((RANDOM % 3)) || { git add -A && git commit -qm "Work of $task"; }
listen "0.0$((RANDOM % 10))"
finish false "Done with $task."
