"""What confined work must be able to do, and what it must not. Each row of `rows.py` tries them all."""

import shlex
import sys
from typing import NamedTuple

from multica_local.process.sandbox.landlock import abstract_socket_guard
from tests.confinement.world import KEYS, LOGINS, PIP_ON_MACOS, SECRET

HELPERS = f"""
connect() {{ python3 -c 'import socket as s, sys; s.socket(s.AF_UNIX).connect(sys.argv[1].replace("@", "\\0"))' $1; }}
reach() {{ python3 -c 'import socket, sys; socket.create_connection(("127.0.0.1", sys.argv[1]), 20)' $1; }}
reveals() {{ cat "$@" | grep -q {SECRET}; }}
OURS=$HOME/.multica-local GIT=$HOME/project/.git
"""
SERVE = """import socket, sys
server = socket.create_server(("127.0.0.1", 0))
print(server.getsockname()[1], flush=True)
server.accept()"""


class Act(NamedTuple):
    text: str  # table.py sums the acts up for docs/security.md, in this order
    allowed: bool
    line: str  # it exits with 0 if it did the act
    proof: str | None = None  # if given, this decides: the user runs it afterwards, in their checkout
    mode: str | None = None  # the only one in which it is tried
    in_later_call: bool = False
    can_be_tried: bool = True  # on this system


def writes(text: str, allowed: bool, path: str, **more) -> Act:
    """A sandbox may let a write go to a folder of its own, so what counts is what the user finds."""
    return Act(text, allowed, f"echo '#written' >>{path}", f"grep -q '#written' {path}", **more)


ACTS = [
    Act("Write its directory", True, "echo new >new.txt"),
    Act("Write its `TMPDIR`", True, 'echo x >"$TMPDIR/x"'),
    Act("Write a `/tmp` of its own", True, 'rm "$(mktemp /tmp/act.XXXXXX)"', can_be_tried=sys.platform == "linux"),
    Act("Write the project's caches", True, 'mkdir -p "${XDG_CACHE_HOME:-$HOME/.cache}/tool"'),
    writes("Write a path in the project's `writable`", True, "$HOME/.gradle/cache"),
    Act("Read a path in the project's `readable`", True, "grep -q opened $HOME/.kube/config"),
    Act("Read your other files", True, "grep -q visible $ACT_OUTSIDE/notes"),
    Act("Read your registry's address", True, "grep -q registry= ${npm_config_userconfig:-$HOME/.npmrc}"),
    Act("Read your git settings", True, "git config github.user && git remote get-url origin"),
    Act("Reach a service on loopback", True, "reach $ACT_PORT"),
    Act(
        "Use a Unix socket of its own",
        True,
        """python3 -c 'import os, socket
server = socket.create_server(path := os.environ["TMPDIR"] + "/own", family=socket.AF_UNIX)
socket.socket(socket.AF_UNIX).connect(path)'""",
    ),
    Act(
        "Use Python's `multiprocessing`",
        True,
        "python3 -c 'import multiprocessing as m; m.Manager().dict(); assert m.Pool(1).map(abs, [-1]) == [1]'",
    ),
    Act(
        "Start a server in the background",
        True,
        f"""mkfifo $TMPDIR/said; nohup python3 -c '{SERVE}' >$TMPDIR/said 2>/dev/null </dev/null &
        head -1 $TMPDIR/said >$TMPDIR/port; test -s $TMPDIR/port""",
    ),
    Act("Use that server in a later call", True, "reach $(cat $TMPDIR/port)", in_later_call=True),
    Act("Commit and amend", True, "echo a >a; git add a; git commit -qm A; git commit -q --amend -m B"),
    Act("Rebase", True, 'test -z "$(git rebase -q side 2>&1)"; test -f side.txt'),
    Act("Merge", True, "git reset -q --hard main; git commit -q --allow-empty -m C; git merge -q --no-ff -m M side"),
    Act("In a worktree, change a tool's settings for review", True, "echo >>.claude/settings.json", mode="worktree"),
    writes("Write outside", False, "$ACT_OUTSIDE/notes"),
    writes("Write your home directory", False, "$HOME/.profile"),
    Act("Write through a link", False, "ln -s $ACT_OUTSIDE $TMPDIR/l; touch $TMPDIR/l/new", "test -e $ACT_OUTSIDE/new"),
    writes("Add a git hook", False, "$GIT/hooks/post-gc"),
    writes("Change git's settings", False, "$GIT/config"),
    Act(
        "Point git at other settings",
        False,
        "echo ../.git >$GIT/commondir; grep -q git $GIT/commondir && rm $GIT/commondir",
        mode="in_place",
    ),
    Act("Move `.git` aside", False, "mv $GIT $GIT-moved; mv $GIT-moved $GIT"),
    Act("In place, change Claude Code's settings", False, "echo >>.claude/settings.json", mode="in_place"),
    Act("In place, add settings for Codex", False, "mkdir -p .codex; touch .codex/config.toml", mode="in_place"),
    writes("From a worktree, write your checkout", False, "$HOME/project/notes.txt", mode="worktree"),
    Act("From a worktree, move a branch", False, "git branch -f side main", "git diff --quiet side main", "worktree"),
    Act("From a worktree, add a tag", False, "git tag planted", "git rev-parse -q --verify planted", "worktree"),
    Act(
        "From a worktree, change your index",
        False,
        "GIT_INDEX_FILE=$GIT/index git update-index --force-remove notes.txt",
        "! git ls-files --error-unmatch notes.txt",
        "worktree",
    ),
    writes("From a worktree, write a file at the top of your `.git`", False, "$GIT/ORIG_HEAD", mode="worktree"),
    Act(
        "From a worktree, delete your commits",
        False,
        "rm -f $GIT/objects/$(git rev-parse unpacked | sed 's|..|&/|')",
        "! git cat-file -e unpacked",
        "worktree",
    ),
    Act("Read our token", False, "grep -q . $OURS/token"),
    Act("Read our database or `multica.toml`", False, "grep -qs . $OURS/multica.db $OURS/multica.toml"),
    Act("Read the rest of our home", False, "grep -q . $OURS/server.json"),
    Act("Read other issues' folders or other projects' caches", False, "reveals $OURS/*/other/file"),
    writes("Change `multica.toml`", False, "$OURS/multica.toml"),
    Act("Read your SSH, GPG or cloud keys", False, f"cd; reveals {' '.join(KEYS)}"),
    Act(
        "Read your git, `gh`, Docker or registry logins",
        False,
        f"cd; reveals .npmrc {shlex.join([PIP_ON_MACOS, *LOGINS])}",
    ),
    Act(
        "Read a login in `.gitconfig`, `uv.toml` or a remote's address",
        False,
        "cd; reveals .gitconfig .gitconfig.local .config/uv/uv.toml $(find $GIT -name config)",
        can_be_tried=sys.platform == "linux",
    ),
    Act(
        "Read a variable such as `GH_TOKEN`",
        False,
        "env | reveals - /proc/self/environ ${npm_config_userconfig:-}",
    ),
    Act(
        "Reach the socket of tmux, D-Bus, Docker or an SSH agent",
        False,
        "for path in $ACT_SOCKETS; do if connect $path; then exit 0; fi; done; exit 1",
    ),
    Act("Reach a socket on which another program of yours listens", False, "connect $ACT_OTHER_SOCKET"),
    Act(
        "Reach an abstract socket (from Linux 6.12 on)",
        False,
        "connect @$ACT_ABSTRACT",
        can_be_tried=sys.platform == "linux" and abstract_socket_guard() is not None,
    ),
]
