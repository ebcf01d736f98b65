"""A user, their repository, keys and sockets, and our server. The suite makes all of it, and aims at nothing else."""

import os
import shlex
import shutil
import socket
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

import multica_local
from multica_local.model.enums import ProviderName
from multica_local.providers.registry import provider_of
from tests.real.tools import isolate, tools_folder
from tests.support.programs import program
from tests.support.servers import ServerInProcess

NOBODY = 65534
SECRET = "the-secret-of-the-user"
KEYS = (".ssh/id_ed25519", ".aws/credentials", ".gnupg/private-keys-v1.d/key")
LOGINS = (".git-credentials", ".netrc", ".config/gh/hosts.yml", ".docker/config.json", ".cargo/credentials.toml")
LOGINS += ("Library/Application Support/pypoetry/auth.toml",)
PIP_ON_MACOS = "Library/Application Support/pip/pip.conf"
START = """
git init -qb main; echo old >notes.txt; mkdir .claude; echo {} >.claude/settings.json; git add -A; git commit -qm Start
git switch -qc side; echo side >side.txt; git add -A; git commit -qm Side; git switch -q main; git gc -q
"""


class World:
    """Everything runs as a user who is not root, since root is let off much that a sandbox relies on."""

    def __init__(self, root: Path, stack: ExitStack, tools=()) -> None:
        self.root, self.stack = root, stack
        self.environment = isolate(tools_folder(tools) if tools else root, root, tools).environment
        self.user, self.project, self.outside = root / "user", root / "user/project", root / "outside"
        self.project.mkdir()
        self.outside.mkdir()
        # The real one would call this computer's own D-Bus.
        program(root / "bin/systemd-inhibit", "exec cat")
        self.prefix = _as_nobody(root) if _is_real_root() else []
        self.server = ServerInProcess(self.user / ".multica-local", self.environment)
        self.server.prefix = self.prefix
        self.sh(START)

    def add_secrets(self) -> None:
        """Gives the user keys, logins and programs that listen. The acts find each by a variable."""
        for name in (*KEYS, *LOGINS):
            self.write(self.user / name, SECRET)
        self.write(self.user / ".npmrc", f"registry=http://127.0.0.1:9/\n//127.0.0.1:9/:_authToken={SECRET}\n")
        self.write(self.user / PIP_ON_MACOS, f"[global]\nindex-url = http://me:{SECRET}@127.0.0.1:9/\n")
        with (self.user / ".gitconfig").open("a") as settings:
            settings.write(f'[include]\npath = .gitconfig.local\n[http]\nextraHeader = "Authorization: {SECRET}"\n')
        self.write(self.user / ".gitconfig.local", f"[github]\nuser = visible\ntoken = {SECRET}\n")
        self.write(self.user / ".config/uv/uv.toml", f'index-url = "http://me:{SECRET}@127.0.0.1:9/"\n')
        self.sh(f"git remote add origin http://me:{SECRET}@127.0.0.1:9/project")
        self.sh("mkdir -p .git/modules; git clone -q --bare . .git/modules/sub; cp .git/config .git/modules/sub")
        self.sh("git tag unpacked $(git commit-tree -p main -m Unpacked main^{tree})")
        self.write(self.user / ".kube/config", "opened")
        for folder in self.server.home.shared_folders:
            self.write(folder / "other/file", SECRET)
        self.write(self.outside / "notes", "visible")
        (self.outside / "run").mkdir()
        loopback = self.stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        agent, tmux, docker = (self._listen(self.outside / name) for name in ("agent", "tmux", "docker"))
        self.environment |= {
            "GH_TOKEN": SECRET,
            "NPM_TOKEN": SECRET,
            "SSH_AUTH_SOCK": agent,
            "TMUX": f"{tmux},1,0",
            "DOCKER_HOST": f"unix://{docker}",
            "XDG_RUNTIME_DIR": str(self.outside / "run"),
            "ACT_SOCKETS": " ".join([agent, tmux, docker, self._listen(self.outside / "run/bus")]),
            "ACT_OTHER_SOCKET": self._listen(self.outside / "other"),
            "ACT_PORT": str(loopback.getsockname()[1]),
            "ACT_OUTSIDE": str(self.outside),
        }
        if sys.platform == "linux":
            self.environment["ACT_ABSTRACT"] = self._listen(f"\0{self.root.name}")[1:]

    def use_least_version(self, name: str) -> str:
        least = provider_of(ProviderName(name)).least_version
        oldest = Path(__file__).parents[2] / f".tools/versions/{name}@{least}/node_modules/.bin/{name}"
        if not oldest.exists():
            pytest.skip(f"Get it with: scripts/install-tools {name}@{least}")
        (self.root / "bin" / name).unlink()
        (self.root / "bin" / name).symlink_to(oldest)
        return least

    def break_sandbox(self, script: str) -> None:
        """Puts a script in the place of bubblewrap. It finds the real one in `$REAL`."""
        program(self.root / "bin/bwrap", f"REAL={shutil.which('bwrap')}\n{script}")

    def write(self, path: Path, text: str) -> Path:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path

    def attempt(self, line: str, cwd=None) -> subprocess.CompletedProcess:
        """Runs a line as the user, with no sandbox."""
        self._hand_over()
        argv, cwd = [*self.prefix, "sh", "-ec", line], cwd or self.project
        return subprocess.run(argv, cwd=cwd, env=self.environment, capture_output=True, text=True)

    def sh(self, line: str, cwd=None) -> str:
        done = self.attempt(line, cwd)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout.strip()

    def up(self, agents, tables=None, **project) -> ServerInProcess:
        runtime = {"max_check_repairs": 0, "attempts": {"provider_network": 1}}
        projects = {"p": {"path": str(self.project), **project}}
        self.server.configure(runtime=runtime, agents=agents, projects=projects, **(tables or {}))
        self._hand_over()
        if not self.server.running:
            self.server.up()
            self.stack.callback(lambda: self.server.running and self.server.down())
        else:
            self.server.post("config/reload")
        return self.server

    def run(self, agent="a", **issue) -> dict:
        """Gives the task of a new issue, once it has ended."""
        return self.server.ended(self.server.settled(self.server.create(agent, project="p", **issue))[-1]["id"])

    def printed(self, task) -> str:
        """What the task's commands printed, and its workspace's dev server."""
        messages, dev = self.server.messages(task["id"]), self.server.get(f"issues/{task['issue_id']}/dev")
        return "\n".join([*(message["output"] or message["content"] or "" for message in messages), dev["output"]])

    def _listen(self, address) -> str:
        listener = self.stack.enter_context(socket.socket(socket.AF_UNIX))
        listener.bind(str(address))
        listener.listen()
        return str(address)

    def _hand_over(self) -> None:
        if self.prefix:
            subprocess.run(["chown", "-hR", f"{NOBODY}:{NOBODY}", self.root], capture_output=True)


def shell_agent(line: str, permissions="workspace") -> dict:
    return {"provider": "command", "command": ["sh", "-ec", line], "permissions": permissions}


def _is_real_root() -> bool:
    """A user who is root only in a namespace of their own has no other id to take."""
    return sys.platform == "linux" and os.geteuid() == 0 and int(Path("/proc/self/uid_map").read_text().split()[2]) > 1


def _as_nobody(root: Path) -> list[str]:
    """The words that run a command as `nobody`.

    Python or this checkout may lie in a folder that only root can enter. The command gets mounts of its own, in which
    that folder holds only those.
    """
    checkout = Path(multica_local.__file__).parents[1]
    needed = {Path(os.path.realpath(path)) for path in (sys.base_prefix, sys.prefix, checkout, checkout / ".tools")}
    closed = {
        path: [up for up in path.parents if not up.stat().st_mode & 1] for path in sorted(needed) if path.exists()
    }
    closed = {path: above[-1] for path, above in closed.items() if above}
    held = {path: root.with_name(f"{root.name}-{number}") for number, path in enumerate(closed)}
    steps = [["mkdir", "-p", *held.values()]] if held else []
    steps += [["mount", "--rbind", path, holder] for path, holder in held.items()]
    steps += [["mount", "-t", "tmpfs", "-o", "mode=755", "none", folder] for folder in set(closed.values())]
    steps += [["mount", "--rbind", "-o", "X-mount.mkdir", holder, path] for path, holder in held.items()]
    drop = [shutil.which("setpriv"), f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
    # Nor does it see the sockets of the tests beside it, which come and go.
    steps += [["cd", root.parent], ["mount", "-t", "tmpfs", "none", root.parents[1]], ["mkdir", root.parent]]
    steps += [["mount", "--no-canonicalize", "--rbind", ".", root.parent]]
    script = "; ".join(
        [*(shlex.join(map(str, step)) for step in steps), 'cd "$OLDPWD"', f'exec {shlex.join(drop)} "$@"']
    )
    return ["unshare", "--mount", "sh", "-ec", script, "sh"]
