# The program itself, as a folder. `single.spec` wraps it into one file.

import sys
from importlib.util import find_spec
from pathlib import Path

from PyInstaller.utils.hooks import collect_data_files, collect_submodules

FOR_PYTEST = "multica_local.testing.plugin"
# readline is under the GPL, which would then cover the whole file.
LEFT_OUT = "readline _tkinter tkinter _curses curses setuptools pkg_resources distutils pytest pydoc_data lib2to3 test"
package = Path(find_spec("multica_local").origin).parent

analysis = Analysis(
    [str(package / "__main__.py")],
    # Commands, providers and lexers are imported by name.
    hiddenimports=collect_submodules("multica_local", lambda name: name != FOR_PYTEST)
    + collect_submodules("rich._unicode_data")
    + ["tzdata"],
    datas=collect_data_files("multica_local") + collect_data_files("tzdata"),
    excludes=LEFT_OUT.split(),
)
# The run-time hooks import much at each start, for uses of pkgutil, inspect and multiprocessing that we do not make.
scripts = [script for script in analysis.scripts if not script[0].startswith("pyi_rth_")]
strip = sys.platform == "linux"  # on macOS it would break signatures
program = EXE(
    PYZ(analysis.pure),
    scripts,
    [("X utf8", None, "OPTION")],  # a service may have no locale
    exclude_binaries=True,
    name="multica-local",
    upx=False,
)
COLLECT(program, analysis.binaries, analysis.datas, name="program", strip=strip, upx=False)
