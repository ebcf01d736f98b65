"""Drops the variables that lead into the user's checkout, for what runs in a worktree of it."""

import os
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from multica_local.config.environment import SECRET_NAME
from multica_local.config.real_paths import real_steps

# These say where logins, certificates and the tools' own settings are, and not which code is run.
NOT_ABOUT_CODE = re.compile(r"HOME|TMPDIR|XDG_\w+|CLAUDE_CONFIG_DIR|CODEX_HOME|\w*(CERT|CA_BUNDLE|CAINFO)\w*")
# What an activated environment sets beside its path. Left behind, it would say that one is still active.
COMPANIONS = {
    "VIRTUAL_ENV": ("VIRTUAL_ENV_PROMPT", "POETRY_ACTIVE", "PIPENV_ACTIVE"),
    "CONDA_PREFIX": ("CONDA_DEFAULT_ENV", "CONDA_PROMPT_MODIFIER", "CONDA_SHLVL"),
    "DIRENV_FILE": ("DIRENV_DIR", "DIRENV_DIFF", "DIRENV_WATCHES"),
}
EDITABLE_INSTALLS = ("*.pth", "*.egg-link", "__editable__*.py")
PATH_IN_TEXT = re.compile(r"/[^\s:;,'\"]+")


def without_checkout(environ: Mapping[str, str], checkout: Path, home: Path) -> dict[str, str]:
    """Drops each variable, or entry of a list such as PATH, that leads into the checkout. Our home may lie there."""
    inside, ours = f"{checkout}/", f"{os.path.realpath(home)}/"

    def is_inside(path: str) -> bool:
        if not path.startswith("/") or "\0" in path:
            return False
        real = real_steps(path)
        return any(each.startswith(inside) for each in real) and not (ours.startswith(inside) and ours in real)

    def mentions_it(text: str) -> bool:
        spelt_out = inside in text and ours not in text  # its name may hold a space
        return spelt_out or any(map(is_inside, {text, *PATH_IN_TEXT.findall(text)}))

    def leads_there(name: str, entry: str) -> bool:
        if mentions_it(entry):
            return True
        root = os.path.dirname(entry.rstrip("/")) if name == "PATH" else entry
        return name in ("PATH", "VIRTUAL_ENV", "CONDA_PREFIX") and any(map(mentions_it, _editable_installs(root)))

    kept = dict(environ)
    for name, value in environ.items():
        if "/" not in value or NOT_ABOUT_CODE.fullmatch(name) or SECRET_NAME.search(name):
            continue
        entries = value.split(os.pathsep) if name.endswith(("PATH", "_DIRS", "LIB")) else [value]
        if left := [entry for entry in entries if not leads_there(name, entry)]:
            kept[name] = os.pathsep.join(left)
        else:
            for dropped in (name, *COMPANIONS.get(name, ())):
                kept.pop(dropped, None)
    return kept


def _editable_installs(root: str) -> list[str]:
    """Reads the lines by which a virtual environment imports code from elsewhere, as after `pip install -e`."""
    lines: list[str] = []
    is_named_conda = os.path.basename(os.path.dirname(root)) == "envs"  # the base one holds the user's programs
    if os.path.isfile(f"{root}/pyvenv.cfg") or (is_named_conda and os.path.isdir(f"{root}/conda-meta")):
        for pattern in EDITABLE_INSTALLS:
            for file in Path(root).glob(f"lib/*/site-packages/{pattern}"):
                with suppress(OSError):
                    lines += file.read_text(errors="replace").splitlines()
    return lines
