"""The back end for Linux: a command line for bubblewrap."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from multica_local.process.sandbox.rules import Access, Rules, StandIns

# No `--die-with-parent`: it would kill what a command leaves running, where the marks first ask it to stop.
# No `--new-session`: the command would get no SIGTERM. Our spawn has already left the terminal's session.
NAMESPACES = ("--unshare-user", "--unshare-pid", "--unshare-ipc", "--cap-drop", "ALL")
SYSTEM = ("--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc")
TMP, RUN = Path("/tmp"), Path("/run")  # the sockets of tmux, systemd, D-Bus, Docker and SSH agents are here
# What the system keeps in /run for every program: its name servers, its users, NixOS's programs, and disks.
NEEDED = ("/etc/resolv.conf", "/run/nscd", "/run/current-system", "/run/opengl-driver", "/run/media")
LISTENING = "00010000"


def arguments(given: Rules, stand_ins: StandIns) -> list[str]:
    needed = {Path(os.path.realpath(path) if path.startswith("/etc") else path): Access.READ for path in NEEDED}
    rules = Rules({TMP: Access.HIDDEN, RUN: Access.HIDDEN} | needed | given)
    rules |= dict.fromkeys(_users_sockets(rules), Access.HIDDEN)
    # A folder that is a mount cannot be renamed.
    mounts = sorted([*rules.outermost_first(), *((folder, Access.WRITE) for folder in rules.pinned())])
    words, emptied = [*NAMESPACES, *SYSTEM], []
    for path, access in mounts:
        if not os.path.exists(path):
            continue
        if access is Access.READ:
            words += ["--ro-bind-try", str(path), str(path)]
        elif access is Access.WRITE:
            words += ["--dev-bind-try" if path.is_relative_to("/dev") else "--bind-try", str(path), str(path)]
        elif path.is_dir():
            words += ["--tmpfs", str(path)]
            emptied += [path] if path != TMP else []
        else:
            words += ["--ro-bind", os.devnull, str(path)]
    words += [word for theirs, ours in stand_ins.items() for word in ("--bind", str(ours), str(theirs))]
    return [*words, *(word for path in emptied for word in ("--remount-ro", str(path)))]


def _users_sockets(rules: Rules) -> Iterator[Path]:
    """Finds the sockets on which the user's programs listen, since a read-only mount does not stop a connection."""
    with open("/proc/net/unix", errors="surrogateescape") as table:
        rows = [line.rstrip("\n").split(maxsplit=7) for line in table if LISTENING in line]
    for name in {row[7] for row in rows if len(row) == 8 and row[7].startswith("/")}:
        path = Path(os.path.realpath(name))
        if path not in rules and rules.access(path) is Access.READ:
            with suppress(OSError):
                if path.is_socket() and path.stat().st_uid == os.getuid():
                    yield path
