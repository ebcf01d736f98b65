#!/usr/bin/env bash
# Leads git to the mock's repositories, which are in $HOSTED. It keeps a copy of what each push sends.
source "${0%/*}/report.sh"
cd "$HOSTED" || exit
[[ $2 == git-receive-pack* ]] || eval "exec git ${2#git-}"
tee "$PUSHES/$launch" | eval "git ${2#git-}" && report pushed
