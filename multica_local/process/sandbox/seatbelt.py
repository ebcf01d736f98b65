"""The back end for macOS: a profile for `sandbox-exec`. It has not been tried on a Mac."""

from pathlib import Path

from multica_local.process.sandbox.rules import Access, Rules

PROGRAM = "/usr/bin/sandbox-exec"
# The last rule that matches holds.
BASE = """(version 1)
(allow default)
(deny file-write*)
(allow file-write* (subpath "/dev"))
(deny appleevent-send lsopen job-creation user-preference-write)
(deny signal)
(allow signal (target same-sandbox))
(deny network-outbound (remote unix-socket))
(allow network-outbound (remote unix-socket (path-literal "/private/var/run/mDNSResponder")))"""
CLAUSES = {
    Access.WRITE: "(allow file-read* file-write* (subpath {0}))"
    "(allow network-outbound (remote unix-socket (subpath {0})))",
    Access.READ: "(allow file-read* (subpath {0}))(deny file-write* (subpath {0}))",
    # A program must be able to look at the folders above its directory, which may lie in a hidden one.
    Access.HIDDEN: "(deny file-read* file-write* (subpath {0}))(allow file-read-metadata (subpath {0}))",
}
NO_RENAME = "(deny file-write-unlink (literal {0}))"


def prefix(rules: Rules) -> list[str]:
    """The words that precede a command. Paths go as parameters, so that no name can be read as a rule."""
    clauses: list[tuple[Path, str]] = [(path, CLAUSES[access]) for path, access in rules.outermost_first()]
    clauses += [(path, NO_RENAME) for path in (*rules.pinned(), *rules.paths(Access.WRITE)) if path.is_dir()]
    profile = [BASE, *(clause.format(f'(param "P{number}")') for number, (_, clause) in enumerate(clauses))]
    parameters = (f"-DP{number}={path}" for number, (path, _) in enumerate(clauses))
    return [PROGRAM, "-p", "\n".join(profile), *parameters, "--"]
