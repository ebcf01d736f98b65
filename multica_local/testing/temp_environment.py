"""The temporary folder of a trial or a demo: a user's home, repositories, and the environment that goes with them."""

import os
import shutil
import site
import socket
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from multica_local.config.environment import user_environment
from multica_local.model.errors import Invalid, quote
from multica_local.process.exit_cleanup import cleaned_up_afterwards
from multica_local.process.spawn import UNCONFINED, Command, run_blocking
from multica_local.providers.scripted_process import TEMP_ROOT_VARIABLE
from multica_local.testing.exit_cleanup import HOME, PREFIX

INHERITED = ("PATH", "LANG", "LC_ALL", "LC_CTYPE", "TERM", "SHELL", "USER", "LOGNAME", "PYTHONPATH", "LD_LIBRARY_PATH")
GIT_SETTINGS = """\
[user]
name = Scripted
email = scripted@example.com
[init]
defaultBranch = main
[maintenance]
auto = false
"""


class TempEnvironment:
    def __init__(self, root: Path, proxy: str) -> None:
        self.root, self.home, user = root, root / HOME, root / "user"
        user.mkdir()
        (user / ".gitconfig").write_text(GIT_SETTINGS)
        proxies = dict.fromkeys(("http_proxy", "https_proxy", "all_proxy"), proxy) | {"no_proxy": "127.0.0.1,localhost"}
        self.environ = {
            **{name: value for name, value in user_environment(os.environ).items() if name in INHERITED},
            **proxies,
            **{name.upper(): value for name, value in proxies.items()},
            "HOME": str(user),
            "TZ": "UTC",
            TEMP_ROOT_VARIABLE: str(root),
            "GIT_CONFIG_NOSYSTEM": "1",
            "GIT_ALLOW_PROTOCOL": "file",
        }
        if site.USER_SITE in sys.path:  # we may be installed there, and Python looks for it under HOME
            self.environ["PYTHONPATH"] = os.pathsep.join(filter(None, (os.environ.get("PYTHONPATH"), site.USER_SITE)))

    def project(self, name: str) -> Path:
        return self.root / "projects" / name

    def copy_in(self, source: Path, name: str) -> None:
        """Copies the starting files into a project.

        A link is copied only if it stays inside, or a run could write through it.
        """

        def left_out(folder: str, names: list[str]) -> list[str]:
            for link in (Path(folder, entry) for entry in names if Path(folder, entry).is_symlink()):
                step = os.path.normpath(os.path.join(os.path.relpath(folder, source), os.readlink(link)))
                if step.split("/")[0] in ("", "..") or not Path(os.path.realpath(link)).is_relative_to(source):
                    raise Invalid(f"{link} is a link that leaves the starting files.", hint="Copy what it points to.")
            return [".git"]

        source = source.resolve()
        if not source.is_dir():
            raise Invalid(f"The starting files are not in {source}.", hint="Name a folder.")
        shutil.copytree(source, self.project(name), symlinks=True, ignore=left_out)

    def commit(self, name: str, message: str = "Start") -> None:
        folder = self.project(name)
        folder.mkdir(parents=True, exist_ok=True)
        if not shutil.which("git", path=self.environ.get("PATH")):
            raise Invalid("`git` is not on PATH, and the temporary repository needs it.", hint="Install git.")
        for words in (["init"], ["add", "--all"], ["commit", "--allow-empty", "--message", message]):
            done = run_blocking(Command(["git", *words], folder, self.environ), UNCONFINED)
            if done.code:
                raise Invalid(f"git cannot commit the files of {name}: {done.errors.strip()}")


@contextmanager
def make_temp_environment() -> Iterator[TempEnvironment]:
    folder = tempfile.TemporaryDirectory(prefix=PREFIX)
    root = Path(folder.name).resolve()
    with cleaned_up_afterwards(str(root), "_clean_up_trial", str(root)), folder, socket.socket() as dead_end:
        dead_end.bind(("127.0.0.1", 0))  # it never listens, so whatever obeys a proxy stays on this computer
        yield TempEnvironment(root, f"http://127.0.0.1:{dead_end.getsockname()[1]}")


def inside(folder: Path, path: str) -> Path:
    if "\0" in path or not (found := Path(os.path.realpath(folder / path))).is_relative_to(folder):
        raise Invalid(f"{quote(path)} is not inside the repository.", hint="Give a path from its top.")
    return found


def write_files(files: Mapping[Path, str]) -> None:
    for path, text in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.encode())
