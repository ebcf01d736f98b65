"""`skill add`, `list`, `update` and `remove`."""

import json
import shutil
import signal
from functools import partial
from pathlib import Path

from multica_local.process.relatives import is_alive
from tests.skills.builders import READER, add, files_in, folder, given, refusal, text

SEVERAL = {"README.md": "Mine.", "skills/one/SKILL.md": text("one"), "skills/two/SKILL.md": text("two")}


def test_a_skill_is_added_listed_and_removed_once_no_agent_names_it(server, tmp_path):
    source = folder(tmp_path / "user/my skill")
    assert "Tidies a project." in server.cli("skill", "add", "my skill").stdout
    server.configure(agents={"a": {**READER, "skills": ["tidy"]}, "b": READER})
    [row] = server.cli_json("skill", "list")
    assert (row["name"], row["source"], row["agents"], row["added"]) == ("tidy", str(source), ["a"], True)
    refused = server.cli("skill", "remove", "tidy")
    assert (refused.returncode, "used by a. Take 'tidy' out of `skills`" in refused.stderr) == (1, True)
    server.configure(agents={"a": READER})
    assert server.cli("skill", "remove", "tidy").stdout == "Removed tidy.\n"
    assert (files_in(server.home.skills), files_in(source)) == ([], ["SKILL.md"])
    assert "There is no skill 'tidy'" in server.refusal(404, "DELETE", "skills/tidy")


def test_a_source_that_an_agent_names_is_listed_and_kept_like_any_other(server, tmp_path):
    source = folder(tmp_path / "tidy")
    given(server, source)
    assert [(row["added"], row["agents"]) for row in server.get("skills")] == [(False, ["a"])]
    assert f"Take '{source}' out" in server.refusal(409, "DELETE", "skills/tidy")


def test_a_name_renames_the_only_skill_and_holds_through_an_update(server, tmp_path):
    source = folder(tmp_path / "tidy")
    server.cli_json("skill", "add", source, "--name", "neat")
    folder(source, {"SKILL.md": text(body="Scrub.")})
    assert given(server, "neat") == {"neat": text("neat", "Scrub.")}
    for name in ("../up", "", "two words", "a.zip", "x" * 65):
        assert "cannot name a skill" in refusal(server, source, name=name)


def test_several_skills_are_all_added_unless_a_name_picks_one(server, tmp_path):
    source = folder(tmp_path / "all", SEVERAL)
    assert "those that it has: one, two" in refusal(server, source, name="three")
    assert [row["name"] for row in add(server, source, name="two")] == ["two"]
    assert [(row["name"], files_in(row["path"])) for row in add(server, source)] == [
        ("one", ["SKILL.md"]),
        ("two", ["SKILL.md"]),
    ]


def test_a_name_that_another_source_has_is_left_out(server, tmp_path):
    add(server, folder(tmp_path / "first", {"SKILL.md": text("two")}))
    assert "already a skill two" in refusal(server, folder(tmp_path / "all", SEVERAL), 409, name="two")
    assert "Left out: There is already a skill two" in server.cli("skill", "add", tmp_path / "all").stderr
    assert [Path(row["source"]).name for row in server.get("skills")] == ["all", "first"]


def test_an_update_says_what_changed_and_a_failure_keeps_the_copy(server, remote, tmp_path):
    remote.commit(SEVERAL)
    add(server, remote.url)
    add(server, folder(tmp_path / "gone", {"SKILL.md": text("gone")}))
    shutil.rmtree(tmp_path / "gone")
    remote.commit({"skills/two/notes.md": "More."})
    done = server.cli("skill", "update", "--output", "json")
    results = {row["name"]: row["result"] for row in json.loads(done.stdout)}
    assert (done.returncode, results) == (1, {"gone": "failed", "one": "unchanged", "two": "updated"})
    assert "no folder or zip" in done.stderr
    remote.commit({"skills/one/SKILL.md": text("one", "New."), "skills/two/SKILL.md": "---\nname: two"})
    results = {row["name"]: row["result"] for row in server.call("PUT", "skills", {})}
    assert results == {"gone": "failed", "one": "updated", "two": "failed"}
    assert given(server, "gone", "one", "two") == {"gone": text("gone"), "one": text("one", "New."), "two": text("two")}


def test_a_skill_that_is_removed_during_its_update_stays_removed(server, remote, request):
    remote.commit()
    add(server, remote.url)
    gate = request.getfixturevalue("gate")
    with server.start_cli("skill", "update") as command:
        gate.next()
        server.call("DELETE", "skills/tidy")
        gate.release()
        command.communicate()
    assert (command.returncode, server.get("skills")) == (0, [])


def test_the_commands_need_no_server_and_an_interrupt_ends_the_fetch(stopped, remote, gate):
    remote.commit()
    with stopped.start_cli("skill", "add", remote.url) as command:
        fetch = gate.next()
        command.send_signal(signal.SIGINT)
        assert "Traceback" not in command.communicate()[1]
    assert (is_alive(fetch), stopped.cli_json("skill", "list")) == (False, [])
    stopped.cli_json("skill", "add", remote.path)
    assert list(given(stopped.up(), "tidy")) == ["tidy"]


def test_an_add_has_a_time_limit_and_ends_with_the_server(server, remote, gate):
    time_out = partial(server.advance, 5 * 60, stalled=True)
    for end, words in ((time_out, "not fetched within 5m"), (server.down, "server stopped")):
        with server.start_cli("skill", "add", remote.url) as command:
            fetch = gate.next()
            end()
            assert words in command.communicate()[1]
        assert (command.returncode, is_alive(fetch)) == (1, False)
