#!/bin/sh
# Runs suite.toml in a temporary home. It needs git, sh and the sandbox, but no AI tool, key or network.
set -eu
folder=$(mktemp -d)
cp -R "$(dirname "$0")/." "$folder"
cd "$folder"
sh make-repository.sh

export MULTICA_LOCAL_HOME="$folder/home"
mkdir home && mv multica.toml home
trap 'multica-local down >/dev/null; rm -rf "$folder"' EXIT
trap exit HUP INT TERM
multica-local up --detach --no-open --port 0 >/dev/null
multica-local eval run suite.toml --agent careful --agent hasty --yes

if [ -t 0 ]; then
  multica-local open
  echo "The Evals page has the plot and each transcript. Press Enter to remove it all."
  read -r _
fi
