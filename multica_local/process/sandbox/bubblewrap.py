"""The back end for Linux: a command line for bubblewrap."""

import os
import shlex
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

from multica_local.process.sandbox.rules import Access, Rules, StandIns

# No `--die-with-parent`: it would kill what a command leaves running, where the marks first ask it to stop.
# No `--new-session`: the command would get no SIGTERM. Our spawn has already left the terminal's session.
OWN_PROCESSES = ("--unshare-pid", "--unshare-ipc", "--proc", "/proc")
SYSTEM = ("--unshare-user", "--cap-drop", "ALL", "--ro-bind", "/", "/", "--dev", "/dev")
HIDE_FILE = ("--ro-bind", os.devnull)
TMP, RUN = Path("/tmp"), Path("/run")  # the sockets of tmux, systemd, D-Bus, Docker and SSH agents are here
# What the system keeps in /run for every program: its name servers, its users, NixOS's programs, and disks.
NEEDED = ("/etc/resolv.conf", "/run/nscd", "/run/current-system", "/run/opengl-driver", "/run/media")
LISTENING = "00010000"
LINKS_THAT_GIT_FOLLOWS = 5  # from a file, to the place beside which it makes that file's lock


def arguments(
    wanted: Rules, stand_ins: StandIns, lockable: Path | None, coming: Collection[Path], own_processes: bool
) -> list[str]:
    """The arguments that enforce the rules. The paths in `coming` are missing now, and made before anything starts."""
    rules = _with_private_lock(Rules(closing_sockets(wanted) | wanted), lockable)
    # A folder that is a mount cannot be renamed.
    changes = dict(rules.outermost_first()) | dict.fromkeys(rules.pinned(), Access.WRITE)
    shown = (path for path in rules.paths(Access.READ) if path.parent in stand_ins)  # the user's, in a folder of ours
    mounts = _mounts(dict.fromkeys(shown, Access.READ) | changes, stand_ins, lockable, coming)
    return [*SYSTEM, *(OWN_PROCESSES if own_processes else ()), *mounts]


def closing_sockets(wanted: Rules) -> Rules:
    """The rules to add to these, so that the sockets of the user's programs and of the system are out of reach."""
    needed = {Path(os.path.realpath(path) if path.startswith("/etc") else path): Access.READ for path in NEEDED}
    emptied = {TMP: Access.HIDDEN, RUN: Access.HIDDEN} | needed
    # A folder in /run is opened for the sake of its sockets.
    opened = [path for path, access in wanted.items() if access is not Access.HIDDEN and RUN in path.parents]
    sockets = (path for path in _users_sockets(Rules(emptied | wanted)) if not any(map(path.is_relative_to, opened)))
    return Rules(emptied | dict.fromkeys(sockets, Access.HIDDEN))


def outer_arguments(wanted: Rules, stand_ins: StandIns, lockable: Path | None) -> list[str]:
    """Like `arguments`, but a path with no rule stays as the user has it."""
    rules = _with_private_lock(Rules({Path("/"): Access.WRITE} | wanted), lockable)
    mounts = _mounts(dict(rules.outermost_first()), stand_ins, lockable, ())
    return ["--unshare-user", "--dev-bind", "/", "/", *OWN_PROCESSES, *mounts]


def _with_private_lock(rules: Rules, lockable: Path | None) -> Rules:
    """Empties the folder of `lockable`, and puts its other entries back one by one."""
    if lockable is None:
        return rules
    entries = (entry for entry in lockable.parent.iterdir() if entry != lockable and entry.suffix != ".lock")
    put_back = {entry: rules.access(entry) for entry in entries if not entry.is_symlink()}
    return Rules(rules | put_back | {lockable.parent: Access.HIDDEN, lockable: Access.HIDDEN})


def _mounts(
    changes: dict[Path, Access], stand_ins: StandIns, lockable: Path | None, coming: Collection[Path]
) -> list[str]:
    words, emptied = list[str](), []
    for path, access in sorted((dict.fromkeys(stand_ins, Access.READ) | changes).items()):
        if not (os.path.exists(path) or path in coming or path in stand_ins):
            continue
        if path in stand_ins:  # in its turn, since paths under it may be opened
            words += ["--ro-bind" if path.is_file() else "--bind", str(stand_ins[path]), str(path)]
        elif access is Access.READ:
            words += ["--ro-bind-try", str(path), str(path)]
        elif access is Access.WRITE:
            words += ["--dev-bind-try" if path.is_relative_to("/dev") else "--bind-try", str(path), str(path)]
        elif path.is_dir():
            words += ["--tmpfs", str(path)]
            emptied += [] if path in (TMP, lockable and lockable.parent) else [path]  # those two stay writable
        else:
            words += [*HIDE_FILE, str(path)]
    words += _links_beside(lockable, stand_ins) if lockable else []
    return [*words, *(word for path in emptied for word in ("--remount-ro", str(path)))]


def script(argv: Sequence[str]) -> list[str]:
    """The lines of a shell script that puts these words before its arguments.

    It may run much later, and bubblewrap cannot hide a file that has gone by then, as a socket soon may.
    """
    tests, words, rest = list[str](), [], list(argv)
    while rest:
        if tuple(rest[:2]) == HIDE_FILE:
            name = f"hidden_{len(tests)}"
            tests.append(f'{name}={shlex.quote(rest[2])}; [ -e "${name}" ] || {name}=')
            words.append(f'${{{name}:+{shlex.join(HIDE_FILE)} "${name}"}}')
            del rest[:3]
        else:
            words.append(shlex.quote(rest.pop(0)))
    return [*tests, f'exec {" ".join(words)} "$@"']


def _links_beside(lockable: Path, stand_ins: StandIns) -> Iterator[str]:
    """Completes the copy of a read-only folder, made of mounts, in which git can take a lock that nobody else sees.

    A mount of the file itself would go stale when the user's git replaces it. So a chain of links leads to the real
    one, and is long enough for git to stop on the way.
    """
    folder, real = lockable.parent, lockable.parent / ".real"
    yield from ("--ro-bind", str(folder), str(real))
    for file in (file for file in stand_ins if folder in file.parents):
        yield from ("--ro-bind", str(stand_ins[file]), str(real / file.relative_to(folder)))
    for link in (entry for entry in folder.iterdir() if entry != lockable and entry.is_symlink()):
        yield from ("--symlink", os.readlink(link), str(link))
    steps = (folder / f".step-{number}" for number in range(LINKS_THAT_GIT_FOLLOWS))
    for link, target in pairwise([lockable, *steps, real / lockable.name]):
        yield from ("--symlink", str(target), str(link))


def _users_sockets(rules: Rules) -> Iterator[Path]:
    """Finds the sockets of the user's programs, since a read-only mount does not stop a connection."""
    with open("/proc/net/unix", errors="surrogateescape") as table:
        rows = [line.rstrip("\n").split(maxsplit=7) for line in table if LISTENING in line]
    for name in {row[7] for row in rows if len(row) == 8 and row[7].startswith("/")}:
        path = Path(os.path.realpath(name))
        if path not in rules and rules.access(path) is Access.READ:
            with suppress(OSError):
                if path.is_socket() and path.stat().st_uid == os.getuid():
                    yield path
