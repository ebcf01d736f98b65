"""Proves at first use that the sandbox works: a write inside succeeds, one outside fails, and loopback answers."""

import os
import socket
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from multica_local.config.executable import own_command
from multica_local.process.sandbox import landlock
from multica_local.process.sandbox.policy import OuterSandbox, Sandbox
from multica_local.process.sandbox.rules import Access
from multica_local.process.spawn import Execute

APPARMOR_SWITCH = Path("/proc/sys/kernel/apparmor_restrict_unprivileged_userns")
APPARMOR_FIX = """AppArmor keeps user namespaces from programs that have no profile. Give bubblewrap one:
  echo 'abi <abi/4.0>, profile bwrap {0} flags=(unconfined) {{ userns, }}' | sudo tee /etc/apparmor.d/bwrap
  sudo apparmor_parser -r /etc/apparmor.d/bwrap"""

_proven: set[str] = set()
_proven_nested: set[str] = set()


async def fault_of(sandbox: Sandbox, temp_dir: str, execute: Execute) -> str | None:
    """Why the sandbox does not work here, and the fix. Only a success is remembered: a fault may be mended."""
    program = sandbox.back_end
    if program is None:
        return "`bwrap` is not on PATH.\nInstall it, as with `sudo apt install bubblewrap`."
    if program not in _proven:
        if cause := await _try(_before_launch(sandbox), temp_dir, execute):
            return f"`{Path(program).name}` {cause}\n{fix_for(program)}"
        _proven.add(program)
    return None


async def nesting_fault(sandbox: Sandbox, execute: Execute) -> str | None:
    """Why a sandbox that works cannot start in an `OuterSandbox`, and the fix."""
    program = sandbox.back_end or ""
    if program not in _proven_nested:
        inner = replace(_before_launch(sandbox), own_processes=False).wrap(["/bin/sh", "-c", ":"])
        code, output = await execute(OuterSandbox(program).wrap(inner))
        if code:
            return f"`bwrap` cannot start inside another: {output.strip()[-500:]}\n{fix_for(program)}"
        _proven_nested.add(program)
    return None


def fix_for(program: str) -> str:
    """What is most likely to make a back end work that is installed and fails."""
    if sys.platform == "darwin":
        return "One sandbox cannot start inside another, so start multica-local outside any."
    with suppress(OSError):
        if APPARMOR_SWITCH.read_text().strip() == "1":
            return APPARMOR_FIX.format(os.path.realpath(program))
    return "It needs user namespaces, which a container or `sysctl user.max_user_namespaces` may forbid."


def _before_launch(sandbox: Sandbox) -> Sandbox:
    """The sandbox, less the folders that only a launch makes."""
    return replace(sandbox, stand_ins={}, folders=(), files={})


async def _try(sandbox: Sandbox, temp_dir: str, execute: Execute) -> str | None:
    with tempfile.TemporaryDirectory(dir=temp_dir) as folder, socket.create_server(("127.0.0.1", 0)) as listener:
        inside, outside = Path(folder, "inside"), Path(folder, "outside")
        inside.mkdir()
        narrowed = sandbox.allowing(Access.READ, [folder]).allowing(Access.WRITE, [inside])
        port = str(listener.getsockname()[1])
        code, output = await execute(
            narrowed.wrap([*own_command(), "_probe", str(inside / "file"), str(outside), port])
        )
        if code or not (inside / "file").exists():
            return f"failed: {output.strip()[-500:] or f'exit code {code}'}"
        return "let a write outside through." if outside.exists() else None


def socket_reach() -> str:
    """Says how far our sandbox keeps a process from the sockets of other programs, on this system."""
    if sys.platform == "darwin":
        return "The sandbox closes every Unix socket outside what a run may write. It has not been tried on a Mac."
    abstract = (
        "It closes abstract sockets too."
        if landlock.abstract_socket_guard()
        else "Abstract sockets, such as X11's, stay open: closing them takes Linux 6.12 with Landlock."
    )
    return (
        "The sandbox closes the sockets in /tmp and /run, and any other on which a program of yours listens when a "
        f"command starts. {abstract}"
    )
