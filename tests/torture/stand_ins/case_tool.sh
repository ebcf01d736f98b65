#!/usr/bin/env bash
# An agent in an eval. `solver` solves the case, and `idler` does not. Each names its folder, for the test to report.
source "${0%/*}/agent.sh"
echo "$MULTICA_AGENT_NAME $here" >answer.txt || exit 1
report "solving a case"
finish false "Done with $task."
