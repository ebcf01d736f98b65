"""The configuration, skills and imports, as people save and paste them."""

import pytest

from multica_local.model import imports
from multica_local.model.errors import Invalid
from multica_local.skills import document
from multica_local.work.settings import Settings

CONFIGURATION = '[agents.a]\nprovider = "claude"\ninstructions = """\nOne.\nCafé."""\n'
SAVED = pytest.mark.parametrize(
    "saved",
    [
        pytest.param(lambda text: text.replace("\n", "\r\n"), id="CRLF"),
        pytest.param(lambda text: text.replace("\n", "\r\n", 2), id="mixed line ends"),
        pytest.param(lambda text: "\ufeff" + text, id="BOM"),
        pytest.param(str.rstrip, id="no final newline"),
        pytest.param(lambda text: text + "  \n\n", id="blank lines"),
    ],
)


def load(folder, text):
    (folder / "multica.toml").write_bytes(text.encode())
    return Settings(folder / "multica.toml", {"PATH": ""}, {}).config


@SAVED
def test_each_file_reads_the_same_however_it_is_saved(saved, tmp_path):
    assert load(tmp_path, saved(CONFIGURATION)).agents["a"].instructions == "One.\nCafé."
    skill = document.parse(saved("---\nname: notes\ndescription: Café.\n---\nText.\n").encode(), "SKILL.md", "folder")
    assert (skill.name, skill.description, skill.body.strip()) == ("notes", "Café.", "Text.")
    for text in ("- [ ] Café\n  More.\n", '[{"title": "Café",\n"body": "More."}]\n'):
        assert [(draft.title, draft.description) for draft in imports.parse(saved(text))] == [("Café", "More.")]


@pytest.mark.parametrize(
    ("typed", "cause"),
    [
        ('provider\N{NO-BREAK SPACE}= "claude"', "line 2, column 9.*no-break space"),
        ("provider = “claude”", "line 2, column 12.*left double quotation mark"),
        ("provider = claude", "line 2, column 12.*needs quotes"),
        ('provider = "claude', "end of document"),
    ],
)
def test_a_character_that_only_looks_right_is_named(typed, cause, tmp_path):
    with pytest.raises(Invalid, match=cause):
        load(tmp_path, f"[agents.a]\n{typed}")


@pytest.mark.parametrize(
    "text", ["\x1b[32m- [ ] One\x1b[0m\n- [ ] Two\0\n", '\x1b[1;38m[\x1b[m{"title": "One"}, {"title": "Two"}]']
)
def test_an_import_copied_from_a_terminal_loses_no_item(text):
    assert [draft.title for draft in imports.parse(text)] == ["One", "Two"]
