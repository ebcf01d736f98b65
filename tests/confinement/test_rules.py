"""The parts of the sandbox that need no server: its rules, the macOS profile, the probe's advice, and refusals."""

import pytest

from multica_local.config.home import Home
from multica_local.confinement import tool_sessions
from multica_local.confinement.policy import Place, sandbox_for
from multica_local.confinement.refused_writes import refused_writes
from multica_local.model.enums import ProviderName
from multica_local.process.sandbox import probe
from multica_local.process.sandbox.rules import Access, Rules
from multica_local.providers.registry import provider_of

WRITE, READ, HIDDEN = Access


def test_a_refusal_that_holds_an_opening_is_handed_down_to_its_other_entries(tmp_path):
    for name in ("token", "logs", "work/MUL-1/inner", "work/MUL-2"):
        (tmp_path / name).mkdir(parents=True)
    rules = Rules({tmp_path: HIDDEN, tmp_path / "work/MUL-1": WRITE})
    hidden = {tmp_path / name: HIDDEN for name in ("token", "logs", "work/MUL-2")}
    assert rules.unnested() == hidden | {tmp_path / "work/MUL-1": WRITE}


@pytest.mark.parametrize("restricted", [True, False])
def test_the_apparmor_profile_is_given_only_where_apparmor_restricts_namespaces(tmp_path, monkeypatch, restricted):
    monkeypatch.setattr(probe, "APPARMOR_SWITCH", tmp_path / "switch")
    probe.APPARMOR_SWITCH.write_text(f"{restricted:d}\n")
    assert ("profile bwrap /opt/bwrap flags=(unconfined) { userns, }" in probe.fix_for("/opt/bwrap")) is restricted


@pytest.mark.parametrize(
    ("output", "opened"),
    [
        ("touch: cannot touch 'U/.gradle/a b': Read-only file system", "~/.gradle"),
        ("OSError: [Errno 30] Read-only file system: 'U/.config/tool'\nat /usr/lib/x.py", "~/.config/tool"),
        ("Error: EROFS: read-only file system, mkdir 'U/.local/share/tool/x'", "~/.local/share/tool"),
        (
            "error: failed to create directory `U/data/new`\n\nCaused by:\n  Read-only file system (os error 30)",
            "~/data",
        ),
        ("/bin/sh: 1: cannot create ../data/x: Read-only file system", "~/data"),
        ("touch: cannot touch 'U/.ssh/config': Read-only file system", None),
        ("touch: cannot touch 'U/ours/token': Read-only file system", None),
        ("touch: cannot touch 'U/project/.claude/x': Read-only file system", None),
        ("touch: cannot touch 'U/data/x': No space left on device", None),
    ],
)
def test_the_advice_names_the_narrowest_folder_that_serves_and_never_a_guarded_one(tmp_path, output, opened):
    for name in (".config", ".local/share", ".ssh", "data", "project/.claude", "ours"):
        (tmp_path / name).mkdir(parents=True)
    place = Place(Home(tmp_path / "ours"), tmp_path / "ours/multica.toml", str(tmp_path / "project"), "/tmp/temp_dir")
    environment = {"HOME": str(tmp_path), "PATH": ""}
    found = refused_writes(
        output.replace("U/", f"{tmp_path}/"), sandbox_for(place, environment).rules, place, environment
    )
    assert [fix.partition(": ")[2] for fix in found.values()] == ([f'writable = ["{opened}"]'] if opened else [])


def test_every_tools_sessions_are_found_where_a_variable_has_moved_them(tmp_path):
    environment = {"HOME": str(tmp_path), "GEMINI_CLI_HOME": f"{tmp_path}/g", "CURSOR_CONFIG_DIR": f"{tmp_path}/c"}
    sessions = {tmp_path / name for name in (".gemini/tmp", "g/.gemini/tmp", "c/chats")}
    for folder in sessions:
        folder.mkdir(parents=True)
    assert set(tool_sessions.paths(environment)) == sessions
    assert set(tool_sessions.SESSIONS) == {name for name in ProviderName if provider_of(name).program}
