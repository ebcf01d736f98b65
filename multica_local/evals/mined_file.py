"""Writes what mining is told and what it finds into the suite's file, around whatever a person has written there."""

from pathlib import Path

import msgspec

from multica_local.config.suite_file import editing_suite
from multica_local.evals.suite_cases import ID_LENGTH
from multica_local.model.durations import show_duration
from multica_local.model.eval_suites import KEPT, Case, Suite


def save_settings(path: Path, written: Suite | None, suite: Suite, digest: str, again: bool) -> None:
    """Writes the suite's own keys. Earlier drops are forgotten if asked, or if the tests now run in another way."""
    keys = ("project", "test", "test_files", "test_support", "timeout")
    new = {key: getattr(suite, key) for key in keys if written is None or getattr(written, key) != getattr(suite, key)}
    values = msgspec.json.decode(msgspec.json.encode(new, enc_hook=show_duration))
    with editing_suite(path) as editor:
        old = editor.data
        if "tried" in old and (again or old.get("tried_with") != digest):
            values["tried"] = {commit: verdict for commit, verdict in old["tried"].items() if verdict == KEPT}
        editor.change((), old, old | values | {"tried_with": digest})


def save_verdict(
    path: Path, solution: str, verdict: str, case: Case | None = None, written: Case | None = None
) -> None:
    """Notes that a commit was tested, and adds its case. One that a person has `written` only gains keys."""
    with editing_suite(path) as editor:
        old = editor.data
        found = msgspec.json.decode(msgspec.json.encode(case, enc_hook=show_duration))
        if case and written is None:
            editor.append_table(("cases",), found)
        elif case and written:
            for index, entry in enumerate(old.get("cases", [])):
                if (entry.get("id", ""), entry.get("solution")) == (written.id, written.solution):
                    learnt = {key: found[key] for key in ("failing", "timeout", "flags") if key in found}
                    editor.change(("cases", index), entry, entry | learnt)
        noted = {solution[:ID_LENGTH]: verdict}
        if "tried" in old:
            editor.change(("tried",), old["tried"], old["tried"] | noted)
        else:
            editor.add_table(("tried",), noted)
