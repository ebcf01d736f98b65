#!/usr/bin/env bash
# A project's check. A `left-N` file and a `right-N` file each pass alone, and fail together.
source "${0%/*}/report.sh"
shopt -s nullglob
[[ $PWD == */merge-* ]] && report "checking a merge"
for left in work/*.left-*; do
  for right in work/*.right-"${left##*-}"; do
    report "check failed" "$PWD"
    echo "$left clashes with $right." && exit 1
  done
done
exit 0
