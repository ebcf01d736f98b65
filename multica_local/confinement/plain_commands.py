"""Recognises a command that runs none of a project's code, such as `gh pr list | grep -q .`."""

import shlex
from collections.abc import Iterator, Sequence

from multica_local.config.autopilots import CommandLine

# None takes a program or a setting from its directory. These git commands look at no working file.
PLAIN = {
    *("gh", "glab", "curl", "jq", "grep", "wc", "head", "tail", "cat", "date"),
    *("test", "[", "echo", "true", "false", "exit"),
    *(f"git {name}" for name in ("fetch", "ls-remote", "log", "rev-list", "rev-parse", "merge-base")),
}
PUNCTUATION = set("();<>|&")


def is_plain(line: CommandLine) -> bool:
    """Whether it starts only programs that we know. Whatever is in doubt is not plain."""
    try:
        return all(name in PLAIN for name in (_programs(line) if isinstance(line, str) else [_name(line)]))
    except ValueError:
        return False


def _programs(line: str) -> Iterator[str]:
    if "`" in line:
        raise ValueError(line)
    words = shlex.shlex(line.replace("\n", " ; "), posix=True, punctuation_chars=True)
    words.whitespace_split, words.commenters = True, ""
    commands: list[list[str]] = [[]]
    for word in words:
        if word and set(word) <= PUNCTUATION and word not in ("<", ">", ">>", ">&"):
            commands.append([])
        elif word != "!":
            commands[-1].append(word)
        if "$(" in word:  # within quotes
            yield from _programs(word.partition("$(")[2])
    yield from map(_name, filter(None, commands))


def _name(argv: Sequence[str]) -> str:
    return " ".join(argv[: 2 if argv[0] == "git" else 1])
