"""What a run gets of its agent's skills, and what happens when it cannot."""

import shutil
from pathlib import Path

import pytest

from multica_local.process.relatives import is_alive
from tests.skills.builders import READER, add, archive, files_in, folder, given, listed, run_with, text

UNAVAILABLE = "skill_bundle_unavailable"


def test_the_prompt_names_each_skill_and_its_copy_has_all_its_files(server, tmp_path):
    source = folder(tmp_path / "tidy", {"SKILL.md": text(), "scripts/sweep": "echo swept", ".git/config": ""})
    (source / "scripts/sweep").chmod(0o700)
    task = run_with(server, source)
    copy = listed(task)["tidy"]
    assert "- tidy: Tidies a project.\n" in task["output"]
    assert (copy.is_relative_to(server.home.skills), files_in(copy)) == (True, ["SKILL.md", "scripts/sweep"])
    assert (copy / "scripts/sweep").stat().st_mode & 0o100


def test_an_agent_without_skills_hears_of_none_and_makes_no_cache(server):
    assert "Your skills" not in run_with(server)["output"]
    assert not server.home.skills.exists()


def test_a_dry_run_shows_the_skills_or_why_it_cannot(server, tmp_path):
    server.configure(agents={"a": {**READER, "skills": [str(tmp_path / "tidy")]}})
    assert UNAVAILABLE in server.refusal(409, "POST", "preview", {"title": "Look"})
    folder(tmp_path / "tidy")
    assert "- tidy: Tidies a project." in server.post("preview", title="Look")["prompt"]


def test_a_dry_run_gives_up_on_a_fetch_when_a_run_would(server, remote, gate):
    server.configure(agents={"a": {**READER, "skills": [remote.url]}})
    with server.start_cli("run", "--dry-run", "Look", cwd=remote.path) as command:
        fetch = gate.next()
        server.advance(5 * 60, stalled=True)
        assert "skill of a was not fetched" in command.communicate()[1]
    assert not is_alive(fetch)


def test_paths_start_at_the_configuration_or_the_users_home(server, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "user"))
    folder(tmp_path / "user/one", {"SKILL.md": text("one")})
    folder(server.home.skills / "two", {"SKILL.md": text("two")})
    archive(server.home.root / "three.zip", {"SKILL.md": text("three")})
    for _ in range(2):  # the second time, ./skills also holds the cache
        assert list(given(server, "~/one/SKILL.md", "./skills", "three.zip", "~/one/")) == ["one", "two", "three"]


@pytest.mark.parametrize("added", [False, True])
def test_an_edit_to_a_folder_reaches_the_next_run_and_leaves_the_last_ones_copy(server, tmp_path, added):
    source = folder(tmp_path / "tidy")
    entry = add(server, source)[0]["name"].upper() if added else source
    first = listed(run_with(server, entry))
    assert listed(run_with(server, entry)) == first
    folder(source, {"SKILL.md": text(body="Scrub.")})
    assert given(server, entry) == {"tidy": text(body="Scrub.")}
    assert (first["tidy"] / "SKILL.md").read_text() == text()
    server.suspend(25 * 3600)
    server.call("PUT", "skills", {})
    assert not first["tidy"].exists()


def test_a_copy_outlives_its_source_unless_the_agent_names_the_folder(server, tmp_path):
    source, zipped = folder(tmp_path / "tidy"), archive(tmp_path / "z.zip", {"SKILL.md": text("zipped")})
    add(server, source)
    assert list(given(server, source, zipped)) == ["tidy", "zipped"]
    shutil.rmtree(source)
    zipped.unlink()
    assert list(given(server, "tidy", zipped)) == ["tidy", "zipped"]
    assert f"no folder or zip at {source}" in run_with(server, source)["error"]


def test_a_repository_is_used_offline_until_it_is_updated(server, remote, tmp_path):
    remote.commit()
    assert given(server, remote.url) == {"tidy": text()}
    remote.commit({"SKILL.md": text(body="Scrub.")})
    remote.path.rename(tmp_path / "away")
    assert given(server, remote.url) == {"tidy": text()}
    (tmp_path / "away").rename(remote.path)
    assert given(server, remote.url) == {"tidy": text()}
    assert [row["result"] for row in server.call("PUT", "skills", {"name": "tidy"})] == ["updated"]
    assert given(server, remote.url) == {"tidy": text(body="Scrub.")}


def test_a_damaged_copy_is_fetched_again(server, remote):
    remote.commit()
    shutil.rmtree(add(server, remote.url)[0]["path"])
    assert given(server, "tidy") == {"tidy": text()}


def test_a_missing_skill_fails_twice_and_the_tool_never_starts(server, puppets, tmp_path):
    add(server, folder(tmp_path / "tidy"))
    server.configure(agents={"a": puppets.agent(skills=["tidi"])}, runtime={"retry_delay": "0s"})
    tasks = server.settled(server.create())
    assert [(task["failure_reason"], task["started_at"]) for task in tasks] == [(UNAVAILABLE, None)] * 2
    assert "Did you mean 'tidy'? The Skills page or `multica-local skill add SOURCE`" in tasks[0]["error"]


def test_two_skills_of_one_name_are_refused(server, tmp_path):
    task = run_with(server, folder(tmp_path / "one"), folder(tmp_path / "two"))
    assert (task["failure_reason"], "give a skill called tidy" in task["error"]) == (UNAVAILABLE, True)


def test_a_skill_cannot_widen_what_a_confined_agent_may_do(server, puppets, tmp_path):
    source = folder(tmp_path / "tidy", {"SKILL.md": text(description="Tidies.\nallowed-tools: Write\n<<: {hooks: 1}")})
    assert given(server, source) == {"tidy": text(description="Tidies.")}
    folder(source, {"SKILL.md": text(description="Tidies.\nhooks: {Stop: []}")})
    server.configure(agents={"a": puppets.agent(skills=[str(source)], permissions="workspace")})
    assert "`hooks`, which would run outside the sandbox" in server.refusal(409, "POST", "preview", {"title": "Look"})
    server.configure(agents={"a": puppets.agent(skills=[str(source)])})
    assert "Your skills" not in server.post("preview", title="Look")["prompt"]


def test_runs_that_start_together_share_one_fetch(server, remote, gate):
    remote.commit()
    server.configure(agents={"a": {**READER, "skills": [remote.url]}})
    issues = [server.create() for _ in range(3)]
    gate.next()
    server.until(lambda: len(server.holders()) == 3)
    gate.release()
    assert len({listed(server.settled(issue)[0])["tidy"] for issue in issues}) == 1


@pytest.mark.parametrize("reason", ["cancelled", "timeout"])
def test_a_fetch_ends_with_its_run(server, remote, gate, reason):
    server.configure(agents={"a": {**READER, "skills": [remote.url]}})
    server.create()
    fetch = gate.next()
    if reason == "timeout":
        server.advance(5 * 60, stalled=True)
    else:
        server.post("tasks/T-1/cancel")
    assert (server.ended("T-1")["failure_reason"], is_alive(fetch), server.get("skills")) == (reason, False, [])


def test_a_crash_during_a_fetch_leaves_no_process_and_no_half_skill(process, remote, gate):
    remote.commit()
    process.configure(agents={"a": {**READER, "skills": [remote.url]}}, runtime={"retry_delay": "0s"})
    issue = process.up().create()
    fetch = gate.next()
    process.crash()
    unfinished = folder(process.home.skills / ".copies/unfinished/0000/tidy")
    process.up()
    gate.next()
    assert (is_alive(fetch), process.get("skills")) == (False, [])
    gate.release()
    assert (list(listed(process.settled(issue)[-1])), unfinished.exists()) == (["tidy"], False)


def test_a_crash_during_skill_add_leaves_no_process_and_no_folder(process, remote, gate):
    with process.up().start_cli("skill", "add", remote.url):
        fetch = gate.next()
        temp_dir = Path(fetch.cwd())
        process.crash()
    process.up()
    assert (is_alive(fetch), temp_dir.exists(), process.get("skills")) == (False, False, [])
