"""Runs the CLI confined to a folder: `python confined_cli.py FOLDER COMMAND...`. The command is `support.servers.CLI`.

Whatever it is asked, it starts no program but its own sweeper, the folder's `gh`, and git on local data in that
folder. It connects only to itself, and writes nowhere else. A refused program looks missing. Other refusals are
listed in the folder's `refused`.
"""

import errno
import os
import re
import runpy
import sys
from pathlib import Path

from multica_local.process.exit_cleanup import WAIT_AND_CLEAN_UP

REMOTE = {"fetch", "pull", "clone", "ls-remote", "submodule"}  # a push goes to a remote that only the test can add
TESTS_REMOTE = "../remote"
SCRATCH = re.compile(r"(/private)?/tmp/multica-[0-9]+(/|$)")  # where the server makes and removes each run's TMPDIR
NEVER = {"os.exec", "os.fork", "os.forkpty", "os.system", "socket.gethostbyname", "socket.sendto"}
# Each event's arguments that are a path, with the one that is the folder which it is relative to.
CHANGING = {
    "os.mkdir": [(0, 2)],
    "os.rmdir": [(0, 1)],
    "os.remove": [(0, 1)],
    "os.chmod": [(0, 2)],
    "os.rename": [(0, 2), (1, 3)],
    "os.link": [(1, 3)],
    "os.symlink": [(1, 2)],
    "shutil.rmtree": [(0, 1)],
}


def confine(folder):
    def inside(path):
        real = "" if isinstance(path, int) else os.path.realpath(os.fsdecode(path))
        return real in ("", os.devnull) or f"{real}/".startswith(f"{folder}/") or bool(SCRATCH.match(real))

    def is_allowed(event, args):
        if event == "open":
            return not args[2] & (os.O_WRONLY | os.O_RDWR) or inside(args[0])
        if event in CHANGING:
            return all(args[base] not in (None, -1) or inside(args[path]) for path, base in CHANGING[event])
        if event in ("socket.getaddrinfo", "socket.connect"):  # `up` asks its own server for a sign-in link
            host, port = (args[1] if event == "socket.connect" else args)[:2]
            return f'"http://{host}:{port}"' in Path(os.environ["MULTICA_LOCAL_HOME"], "server.json").read_text()
        return event not in NEVER

    def audit(event, args):
        if event == "subprocess.Popen":
            program, argv, directory, _ = args
            if list(argv[:3]) == ["/bin/sh", "-c", WAIT_AND_CLEAN_UP] and inside(argv[3]):  # no request shapes it
                return
            ours = ("git", f"{folder}/bin/git", f"{folder}/bin/gh")
            is_online = REMOTE & set(argv) and argv[-1] != TESTS_REMOTE
            if program not in ours or is_online or not inside(directory or "."):
                raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), program)
        elif not is_allowed(event, args):
            with open(f"{folder}/refused", "a") as refused:
                print(event, ascii(args), file=refused)
            raise PermissionError(errno.EACCES, "Outside the fence")

    sys.addaudithook(audit)


if __name__ == "__main__":
    sys.dont_write_bytecode = True
    confine(os.path.realpath(sys.argv[1]))
    sys.argv = sys.argv[sys.argv.index("multica_local") :]
    runpy.run_module("multica_local", run_name="__main__")
