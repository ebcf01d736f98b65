"""SKILL.md as people save it."""

from pathlib import Path

import pytest

from tests.skills.builders import add, folder, refusal, text

CLEAN = text()


def copy_of(server, tmp_path, saved):
    [skill] = add(server, folder(tmp_path / "Tidy", {"SKILL.md": saved}))
    return Path(skill["path"], "SKILL.md").read_bytes().decode()


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "\n" + CLEAN.replace("---", "--- "),
        text("'Tidy'", description='"Tidies a project."  # why'),
        text(description=">\n  Tidies\n  a project."),
        text(description="|\n  Tidies\n  a project."),
        text(description="Tidies\n  a project."),
        text(description=r'"Tidies\0a\ud800project."'),
        CLEAN.replace(": ", ":\N{NO-BREAK SPACE}"),
        CLEAN.replace("name: tidy\n", ""),
        CLEAN.replace("name", "Name").replace("description", "Description"),
    ],
)
def test_each_spelling_gives_the_clean_file(server, tmp_path, saved):
    assert copy_of(server, tmp_path, saved) == CLEAN


@pytest.mark.parametrize(
    ("saved", "copy"),
    [
        (text(description="Use when: it is untidy"), text(description="'Use when: it is untidy'")),
        (text(description="Use\n  when: it is untidy"), text(description="'Use when: it is untidy'")),
        (text("no", description="Fixes issue #1"), text("'no'", description="'Fixes issue #1'")),
        (text(description="Tidies.\nargument-hint: [a] [b]"), text(description="Tidies.\nargument-hint: '[a] [b]'")),
        (text(description='"Tidy" it\nx: [a]\ny: @b'), text(description="'\"Tidy\" it'\nx: [a]\ny: '@b'")),
        (text(description="Tidies.\nx:\n\ty: z"), text(description="Tidies.\nx:\n  y: z")),
        (text("My Skill/../x"), text("my-skill-x")),
        ("# Tidy up\nSweep.\n", text(description="Tidy up", body="# Tidy up\nSweep.")),
        (text(description="Räumt auf.\nuser-invocable: false\nmetadata:\n  v: '1'"),) * 2,
    ],
)
def test_the_copy_is_one_that_any_tool_can_read(server, tmp_path, saved, copy):
    assert copy_of(server, tmp_path, saved) == copy


@pytest.mark.parametrize(
    ("saved", "words"),
    [
        ("", "is empty"),
        (CLEAN.encode("utf-16"), "Save it as UTF-8"),
        (CLEAN.encode("utf-16-le"), "Save it as UTF-8"),
        ("---\nname: tidy\nSweep.", "never ends"),
        ("\n" + text(description="When: untidy\nlicense: 'MIT\n  or not"), "line 5: the front matter is not YAML"),
        (text("[a, b]"), "`name` is a list"),
        (text("'..'"), "cannot name a skill"),
        ("---\nJust words\n---\n", "has no keys"),
        (text("[" * 5000), "deep nesting"),
        (text(description="x" * 20_000), "over 16 KiB"),
        (text(body="x" * (1 << 20)), "over 1 MiB"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_a_fault_is_named_with_its_place(server, tmp_path, saved, words):
    source = folder(tmp_path / "all", {"untidy/SKILL.md": saved})
    error = refusal(server, source)
    [good] = add(server, folder(source, {"good/SKILL.md": text("good")}))
    assert (good["name"], good["left_out"]) == ("good", [error])
    assert (error.startswith(f"'untidy/SKILL.md' in {tmp_path}/all"), words in error) == (True, True), error
