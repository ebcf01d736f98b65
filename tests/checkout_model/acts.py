"""What a user or a run does to a checkout. No two writes have the same bytes, so a lost one cannot pass for another."""

import os
import shutil
from contextlib import suppress
from itertools import count

from tests.checkout_model.oracle import above, files, scan

FOLDERS = ["", "", "sub/", "sub/", "sub/deep/", "docs/", "build/", "new/er/"]
NAMES = ["a", "b", "c.txt", "notes.log", ".env", "big.bin", "run.bat", "é *[x]", "-rf", "deep", "build"]
FIXED = {"sub", "sub/anchor", ".gitattributes"}  # so that an issue's sub-folder is always there
IGNORED = ["*.log", ".env", "build/", "c.txt", "docs/", "a"]
ACTS = {
    "create": 5,
    "edit": 6,
    "remove": 2,
    "move": 2,
    "chmod": 2,
    "link": 2,
    "hard_link": 1,
    "swap_kind": 1,
    "empty_folder": 1,
    "ignore": 2,
    "use_git": 6,
}
GIT_ON_A_FILE = [
    "add",
    "add",
    "add -f",
    "add -N",
    "rm -q --cached",
    "update-index --skip-worktree",
    "update-index --assume-unchanged",
]
GIT_ON_ALL = ["add -A", "commit -qm work", "commit -qam work", "stash -q", "reset -q --hard", "clean -qfd"]


class Actor:
    def __init__(self, random, git, outside, log):
        self.random, self.git, self.outside, self.log = random, git, outside, log
        self._serial = count(1)

    def act(self, who, top, times, within=""):
        for _ in range(times):
            self.top, self.within = top, within if self.random.random() < 0.85 else ""
            self.present = {path: each for path, each in scan(top).items() if path not in FIXED}
            [name] = self.random.choices(list(ACTS), list(ACTS.values()))
            with suppress(IndexError, FileExistsError, IsADirectoryError, NotADirectoryError):  # it does not fit here
                self.log(f"  {who}: {name} {getattr(self, name)()}")

    def content(self, path):
        line = b"write %05d" % next(self._serial)
        ending = b"\r\n" if path.endswith(".bat") else b"\n"
        return self.random.choice([line + ending] * 4 + [line, line + b"\0\xe9", (line + ending) * 3000])

    def write(self, path):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(self.content(path.name))

    def create(self):
        self.write(self.top / (path := self._free()))
        return path

    def edit(self):
        path, how = self._existing("file"), self.random.choice(["in place", "in place", "append", "replace"])
        if how == "replace":
            (self.top / path).unlink()
        with (self.top / path).open("ab" if how == "append" else "wb") as file:
            file.write(self.content(path))
        return path, how

    def remove(self):
        self._remove(path := self._existing("file", "link", "folder"))
        return path

    def move(self):
        source, target = self._existing("file", "link", "folder"), self._free()
        if not target.startswith(f"{source}/"):
            os.rename(self.top / source, self._with_folder(target))
        return source, target

    def chmod(self):
        path, mode = self._existing("file"), self.random.choice([0o600, 0o644, 0o755, 0o700, 0o444, 0o664])
        (self.top / path).chmod(mode)
        return path, oct(mode)

    def link(self):
        target = self.random.choice([self.outside, self.outside / "a", "a", "nowhere"])
        if self.random.random() < 0.5:
            self._remove(path := self._existing("file", "link", "folder"))
        else:
            path = self._free()
        self._with_folder(path).symlink_to(target)
        return path, str(target)

    def swap_kind(self):
        self._remove(path := self._existing("file", "link", "folder"))
        self.write(self.top / path if self.present[path].kind == "folder" else self.top / path / "a")
        return path

    def empty_folder(self):
        self._with_folder(path := self._free()).mkdir(0o700)
        return path

    def hard_link(self):
        self._with_folder(path := self._free()).hardlink_to(self.top / (source := self._existing("file")))
        return path, source

    def ignore(self):
        path = self.random.choice([".gitignore", *(path for path in self.present if path.endswith("/.gitignore"))])
        rules = self.random.sample(IGNORED, 3)
        self._remove(path)
        (self.top / path).write_text("".join(f"{rule}\n" for rule in rules))
        return path, rules

    def use_git(self):
        if self.random.random() < 0.5:
            words = [*self.random.choice(GIT_ON_A_FILE).split(), "--", self._existing("file", "link")]
        else:
            words = self.random.choice(GIT_ON_ALL).split()
        self.git(self.top, *words, check=False)
        return words

    def _existing(self, *kinds):
        fit = [path for path, each in self.present.items() if each.kind in kinds and path.startswith(self.within)]
        return self.random.choice(fit)

    def _free(self):
        """Chooses a path at which nothing is, and which leads through no link."""
        paths = [folder + name for folder in FOLDERS if folder.startswith(self.within) for name in NAMES]
        taken = files(self.present).keys()
        return self.random.choice([path for path in paths if path not in self.present and not taken & above([path])])

    def _with_folder(self, path):
        (self.top / path).parent.mkdir(parents=True, exist_ok=True)
        return self.top / path

    def _remove(self, path):
        if (self.top / path).is_dir() and not (self.top / path).is_symlink():
            shutil.rmtree(self.top / path)
        else:
            (self.top / path).unlink(missing_ok=True)
