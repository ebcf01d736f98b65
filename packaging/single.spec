# The single file: `launcher.py`, and the folder of `program.spec` as two modules. No bootloader unpacks those.

import hashlib
import os
import sys
from importlib.metadata import version
from pathlib import Path

program, made = Path(DISTPATH, "program"), Path(workpath, "made")
files = {
    str(path.relative_to(program)): (None, os.readlink(path))
    if path.is_symlink()
    else (path.stat().st_mode & 0o755, path.read_bytes())
    for path in sorted(program.rglob("*"))
    if path.is_symlink() or path.is_file()
}
payload = f"FILES = {files!r}\n"
name = f"program-{version('multica-local')}-{hashlib.sha256(payload.encode()).hexdigest()[:12]}"
sizes = {path: len(content) for path, (_, content) in files.items()}
made.mkdir(exist_ok=True)
(made / "payload.py").write_text(payload)
(made / "contents.py").write_text(f"NAME = {name!r}\nSIZES = {sizes!r}\n")

analysis = Analysis([os.path.join(SPECPATH, "launcher.py")], pathex=[str(made)])
MODULES = ("contents", "payload", "contextlib", "multica_local")
LIBRARIES = ("fcntl", "zlib", "_struct", "libz", "libpython", "Python")
EXE(
    PYZ([module for module in analysis.pure if module[0].split(".")[0] in MODULES]),
    [script for script in analysis.scripts if not script[0].startswith("pyi_rth_")],
    [binary for binary in analysis.binaries if os.path.basename(binary[0]).startswith(LIBRARIES)],
    analysis.datas,
    [("X utf8", None, "OPTION")],
    name="multica-local",
    strip=sys.platform == "linux",
    upx=False,
    # Copying these at each start is several times as fast as inflating them.
    cdict={"BINARY": False, "EXTENSION": False, "DATA": False},
)
