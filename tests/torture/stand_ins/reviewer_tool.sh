#!/usr/bin/env bash
# A reviewer. It refuses work with a file that ends in `.bad`, and for `trait-shaky` fails after its verdict.
source "${0%/*}/agent.sh"
files=(work/"$MULTICA_ISSUE_ID".*)
[[ "${files[*]} " == *".bad "* ]] && verdict=request_changes || verdict=approve
post "issues/$MULTICA_ISSUE_ID/verdict" "{\"verdict\": \"$verdict\", \"summary\": \"Read.\"}" || exit 1
report "$verdict" "${files[@]}"
[[ $prompt == *trait-shaky* ]] && finish true "It broke down."
finish false "Reviewed."
