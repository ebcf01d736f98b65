"""`python -m tests.confinement.table` prints the part of docs/security.md that this suite proves."""

from tests.confinement.acts import ACTS

# Each line of the docs, by the first of its acts. It stands for those that follow, up to the next line's.
LINES = {
    "Write its directory": "Write its directory, its own `/tmp`, the project's caches and `writable` paths",
    "Read a path in the project's `readable`": "Read your other files, and the project's `readable` paths",
    "Reach a service on loopback": "Use services on loopback, and start its own",
    "Commit and amend": "Commit, rebase and merge",
    "In a worktree, change a tool's settings for review": "In a worktree, change a tool's settings for your review",
    "Write outside": "Write anywhere else, even through a link",
    "Add a git hook": "Change git's hooks or settings",
    "In place, change Claude Code's settings": "In place, write the project's `.claude/` or `.codex/`",
    "From a worktree, write your checkout": "From a worktree, change your checkout, index, branches or commits",
    "Read our token": "Read multica-local's token, database or settings, or other issues' folders",
    "Read your SSH, GPG or cloud keys": "Read your SSH, GPG or cloud keys, or git, `gh`, Docker or registry logins",
    "Reach the socket of tmux, D-Bus, Docker or an SSH agent": "Reach your sockets, such as Docker's",
}


def table() -> str:
    verdicts: dict[str, set[bool]] = {}
    for act in ACTS:
        if act.text in LINES:
            verdicts[LINES[act.text]] = latest = set()
        latest.add(act.allowed)
    assert len(verdicts) == len(LINES)
    rows = (f"| {line} | {'Yes' if allowed else 'No'} |" for line, (allowed,) in verdicts.items())
    return "\n".join(["| Confined work tries to | Allowed |", "|---|---|", *rows])


if __name__ == "__main__":
    print(table())
