# The single file: `launcher.py`, and the folder of `program.spec` as two modules, which no bootloader unpacks.

import hashlib
import os
import sys
from importlib.metadata import version
from pathlib import Path

MODULES = ("contents", "payload", "contextlib", "multica_local")
# What the launcher needs beyond PyInstaller's own two modules. It lends them to the program, so they are stored once.
SHARED = ("base_library.zip", "fcntl.", "libz.", "libpython", "Python")

program, made = Path(DISTPATH, "program"), Path(workpath, "made")
files, sizes, shared, digest = {}, {}, [], hashlib.sha256()
for path in sorted(program.rglob("*")):
    name = str(path.relative_to(program))
    if path.is_symlink():
        mode, content = None, os.readlink(path)
    elif path.is_file():
        mode, content = path.stat().st_mode & 0o755, path.read_bytes()
    else:
        continue
    digest.update(os.fsencode(name) + os.fsencode(content))
    sizes[name] = len(content)
    if path.name.startswith(SHARED):
        inside = name.removeprefix("_internal/")
        shared.append((inside, content, "SYMLINK") if mode is None else (inside, str(path), "DATA"))
        content = content if mode is None else None
    files[name] = mode, content

made.mkdir(exist_ok=True)
(made / "payload.py").write_text(f"FILES = {files!r}\n")
folder = f"program-{version('multica-local')}-{digest.hexdigest()[:12]}"
(made / "contents.py").write_text(f"NAME = {folder!r}\nSIZES = {sizes!r}\n")

analysis = Analysis([os.path.join(SPECPATH, "launcher.py")], pathex=[str(made)])
EXE(
    PYZ([module for module in analysis.pure if module[0].split(".")[0] in MODULES]),
    [script for script in analysis.scripts if not script[0].startswith("pyi_rth_")],
    shared,
    [("X utf8", None, "OPTION")],
    name="multica-local",
    strip=sys.platform == "linux",
    upx=False,
    cdict={"DATA": False, "EXTENSION": False},  # copying them is several times as fast as inflating them
)
