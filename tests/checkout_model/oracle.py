"""Reads what is on the disk and in git, and says whether a version of a file can be had back.

It knows only what a user would: the files, plain git, and what the answers and comments said.
"""

import hashlib
import os
import re
import stat
import subprocess
from pathlib import Path, PurePosixPath
from typing import NamedTuple


class Version(NamedTuple):
    kind: str  # file, link or folder
    content: bytes
    mode: int

    def __repr__(self):
        return f"<{self.kind} {self.mode:o} {self.content[:24]!r}>"


def version_at(path):
    try:
        mode = os.lstat(path).st_mode
    except (FileNotFoundError, NotADirectoryError):
        return None
    if stat.S_ISLNK(mode):
        return Version("link", os.readlink(os.fsencode(path)), 0)
    if stat.S_ISDIR(mode):
        return Version("folder", b"", stat.S_IMODE(mode))
    return Version("file", Path(path).read_bytes(), stat.S_IMODE(mode))


def scan(top):
    """Gives each path's version, apart from git's own data."""
    found = {}
    for folder, folders, files in os.walk(top):
        folders[:] = [name for name in folders if name != ".git"]
        for path in (os.path.join(folder, name) for name in (*folders, *files) if name != ".git"):
            found[os.path.relpath(path, top)] = version_at(path)
    return dict(sorted(found.items()))


def files(scanned):
    return {path: version for path, version in scanned.items() if version.kind != "folder"}


def changed(before, after):
    return {path for path in before.keys() | after.keys() if before.get(path) != after.get(path)}


def above(paths):
    return {str(folder) for path in paths for folder in PurePosixPath(path).parents[:-1]}


def is_under(path, names):
    return not {path, *above([path])}.isdisjoint(name.rstrip("/") for name in names)


def listed_in(file_diffs):
    return {path for file in file_diffs for path in (file["path"], file["old_path"]) if path}


class Git:
    def __init__(self, environ, prefix):
        """It must run as the server's user. An index records owners, so a second id can hide a quick edit."""
        self._git = [*prefix, "git"]
        self._environ = {**environ, "GIT_OPTIONAL_LOCKS": "0", "GIT_LITERAL_PATHSPECS": "1"}

    def __call__(self, folder, *words, check=True):
        argv = [*self._git, *map(str, words)]
        done = subprocess.run(argv, cwd=folder, env=self._environ, capture_output=True, text=True)
        assert done.returncode == 0 or not check, (words, done.stderr)
        return done.stdout

    def index(self, top):
        """Gives each path's entries, with their skip-worktree and assume-unchanged flags."""
        found = {}
        for line in self(top, "ls-files", "-svz").split("\0")[:-1]:
            entry, _, path = line.partition("\t")
            found[path] = (*found.get(path, ()), entry)
        return found

    def users_refs(self, top):
        refs = dict(line.split()[::-1] for line in self(top, "show-ref", "--head").splitlines())
        return {name: commit for name, commit in refs.items() if "multica" not in name}


class Told:
    """All that the product has said, and the folders and branches that this names."""

    def __init__(self, home):
        self._folder = re.compile(re.escape(str(home)) + r"/kept/MUL-[\w.-]*\w")
        self.folders, self.branches = set(), set()

    def hear(self, text):
        self.folders.update(map(Path, self._folder.findall(text)))
        self.branches.update(re.findall(r"`(multica/[^`]+)`", text))

    def kept(self, path, version):
        """Gives the place of this very version, under its own path in a folder that was named."""
        return next((folder / path for folder in self.folders if version_at(folder / path) == version), None)


class History:
    """The contents that the user's own branches hold, and the branches that they were told of."""

    def __init__(self, git, top, told):
        tips = [name for name in git.users_refs(top) if name != "refs/stash"] + sorted(told.branches)
        objects = git(top, "rev-list", "--objects", "--no-object-names", "--missing=print", "--ignore-missing", *tips)
        self._ids = set(objects.replace("?", "").split())
        self._lfs = Path(top, git(top, "rev-parse", "--git-common-dir").strip(), "lfs/objects")

    def holds(self, path, version):
        content, digest = version.content, hashlib.sha256(version.content).hexdigest()
        forms = [content, content.replace(b"\r\n", b"\n")] if path.endswith(".bat") else [content]
        if (self._lfs / digest[:2] / digest[2:4] / digest).exists():
            pointer = f"version https://git-lfs.github.com/spec/v1\noid sha256:{digest}\nsize {len(content)}\n"
            forms.append(pointer.encode())
        blobs = [b"blob %d\0%s" % (len(form), form) for form in forms]
        return any(method(blob).hexdigest() in self._ids for blob in blobs for method in (hashlib.sha1, hashlib.sha256))
