"""Puts the real test settings into a file, such as package.json, in which an agent may rightly change other things."""

import configparser
import io
import json
import posixpath
import tomllib
from collections.abc import Callable, Iterable, Sequence
from copy import deepcopy
from typing import Any

from multica_local.config.toml_editor import Editor

PYPROJECT_KEYS = (("tool", "pytest"), ("tool", "tox"), ("project", "entry-points", "pytest11"))
PACKAGE_KEYS = tuple((key,) for key in ("scripts", "jest", "mocha", "ava", "tap", "vitest", "c8", "nyc"))
SETUP_KEYS = (("tool:pytest",), ("options.entry_points", "pytest11"))
Data = dict[str, Any]


def is_manifest(path: str) -> bool:
    return posixpath.basename(path) in MERGERS


def with_real_test_settings(path: str, theirs: bytes, real: bytes) -> bytes | None:
    """Gives the agent's file with the real one's test settings, or None if one of the two cannot be read."""
    try:
        return MERGERS[posixpath.basename(path)](theirs.decode("utf-8-sig"), real.decode("utf-8-sig")).encode()
    except (ValueError, TypeError, AttributeError, RecursionError, configparser.Error):
        return None


def _pyproject(theirs: str, real: str) -> str:
    old = tomllib.loads(theirs)
    new, editor = _overlaid(old, tomllib.loads(real), PYPROJECT_KEYS), Editor(theirs)
    editor.change((), old, new)
    return editor.text


def _package(theirs: str, real: str) -> str:
    old = json.loads(theirs)
    new = _overlaid(old, json.loads(real or "{}"), PACKAGE_KEYS)
    return theirs if new == old else json.dumps(new, indent=2) + "\n"


def _setup_cfg(theirs: str, real: str) -> str:
    def read(text: str) -> Data:
        parser = configparser.RawConfigParser()
        parser.read_string(text)
        return {name: dict(parser[name]) for name in parser.sections()}

    if (new := _overlaid(read(theirs), read(real), SETUP_KEYS)) == read(theirs):
        return theirs
    parser, text = configparser.RawConfigParser(), io.StringIO()
    parser.read_dict(new)
    parser.write(text)
    return text.getvalue()


def _overlaid(theirs: Data, real: Data, paths: Iterable[Sequence[str]]) -> Data:
    merged = deepcopy(theirs)
    for *above, key in paths:
        source, target = real, merged
        for name in above:
            source = source.get(name, {})
        for name in above:
            target = target.setdefault(name, {}) if key in source else target.get(name, {})
        if key in source:
            target[key] = source[key]
        else:
            target.pop(key, None)
    return merged


MERGERS: dict[str, Callable[[str, str], str]] = {
    "pyproject.toml": _pyproject,
    "package.json": _package,
    "setup.cfg": _setup_cfg,
}
