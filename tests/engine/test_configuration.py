"""Reading, reloading and editing multica.toml."""

import tomllib

import pytest

from multica_local.model.errors import Invalid
from multica_local.work.settings import Settings

CLEAN = '[runtime]\nidle_watchdog = "90m"\n\n[agents.a]\nprovider = "codex"\npermissions = "read_only"\n'


@pytest.fixture
def load(tmp_path):
    def load(text, environ=None, **flags):
        (tmp_path / "multica.toml").write_bytes(text if isinstance(text, bytes) else text.encode())
        return Settings(tmp_path / "multica.toml", {"PATH": "", **(environ or {})}, flags).config

    return load


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("codex", "Codex").replace("read_only", "Read-Only"),
        *(CLEAN.replace("90m", typed) for typed in ("1h30m", "1.5 hours", "1 h, 30 min", " 5400S ", "PT1H30M")),
    ],
)
def test_a_file_as_people_save_it_reads_like_the_clean_one(load, text):
    assert load(text) == load(CLEAN)
    assert load(text).runtime.idle_watchdog == 5400


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("[runtime]\nidle_watchdg = 0", "runtime: unknown key 'idle_watchdg'. Did you mean 'idle_watchdog'?"),
        ("[agent.a]", "unknown key 'agent'. Did you mean 'agents'?"),
        ("[runtime]\nidle_watchdog = 30", 'runtime.idle_watchdog: 30 has no unit. Write "30s"'),
        ("[runtime]\nidle_watchdog = '-5m'", "runtime.idle_watchdog: '-5m' is not a duration"),
        ("[runtime]\nmax_concurrent_tasks = 0", "runtime.max_concurrent_tasks: expected a whole number >= 1, not 0"),
        ("[runtime.attempts]\ntimeuot = 2", "runtime.attempts: 'timeuot' is not valid. Did you mean 'timeout'?"),
        ("[agents.a]\nprovider = 'cluade'", "agents.a.provider: 'cluade' is not valid. Did you mean 'claude'?"),
        ("[agents.a]\nmodel = 'x'", "agents.a: 'provider' is missing"),
        ("[agents.a]\nprovider = 'command'", "agents.a: the command provider needs `command`"),
        ("[agents.a]\nprovider = 'command'\ncommand = 'ls -l'", "agents.a.command: expected a list, not 'ls -l'"),
        ("[agents.a]\nprovider = 'codex'\nmax_turns = 3", "agents.a.max_turns: the codex provider cannot honour it"),
        ("[agents.a]\nprovider = 'scripted'\nscript = [{sey = 'x'}]", "agents.a.script[0]: unknown key 'sey'"),
        ("[agents.a]\nprovider = 'scripted'\nscript = [{}]", "agents.a.script[0]: a step does exactly one of"),
        ("[agents.'a b']\nprovider = 'scripted'", "'a b' is not a name"),
        ("[agents.a]\nprovider = 'codex'\n[agents.A]\nprovider = 'codex'", "differ only in case"),
        ("[runtime]\nidle_watchdog = 30m", "line 2"),
        pytest.param("a = " + "[" * 5000, "nested too deeply", id="deep"),
        pytest.param("#" * (2 << 20), "over 1 MiB", id="large"),
        (CLEAN.encode("utf-16"), "Save it as UTF-8"),
    ],
)
def test_a_fault_is_named_with_its_place_and_its_fix(load, tmp_path, text, complaint):
    with pytest.raises(Invalid) as caught:
        load(text)
    assert str(caught.value).startswith(str(tmp_path / "multica.toml"))
    assert complaint in str(caught.value)


def test_a_wrong_variable_table_does_not_show_its_values(load):
    with pytest.raises(Invalid) as caught:
        load("[agents.a]\nprovider = 'codex'\nenv = ['KEY=hunter2-hunter2']")
    assert "hunter2" not in str(caught.value)


def test_a_flag_beats_a_variable_which_beats_the_file(load):
    variable = {"MULTICA_AGENT_IDLE_WATCHDOG": "2s"}
    assert load(CLEAN, variable).runtime.idle_watchdog == 2
    assert load(CLEAN, variable, idle_watchdog="1s").runtime.idle_watchdog == 1
    with pytest.raises(Invalid, match=r"^MULTICA_AGENT_TIMEOUT: 'soon' is not a duration"):
        load(CLEAN, {"MULTICA_AGENT_TIMEOUT": "soon"})


def test_with_no_file_each_tool_on_path_is_an_agent_and_survives_the_first_edit(stopped, puppets, tmp_path):
    stopped.home.config.unlink()
    for name in ("codex", "claude"):
        (tmp_path / "bin" / name).symlink_to(puppets.program)
    server = stopped.up()
    assert [(a["name"], a["permissions"]) for a in server.get("agents")] == [
        ("claude", "workspace"),
        ("codex", "workspace"),
    ]
    assert not server.home.config.exists()
    server.call("PUT", "agents/codex", {"permissions": "full"})
    assert server.get("status")["agents"] == ["claude", "codex"]
    for name in ("claude", "codex"):
        server.call("DELETE", f"agents/{name}")
    assert server.post("config/reload")["config"]["agents"] == {}


def test_an_agent_from_the_path_causes_warnings_once_a_project_names_it_as_reviewer(server, puppets, repo):
    agents = {"a": puppets.agent(), "b": puppets.agent(executable="/no/such/tool", found_on_path=True)}
    server.configure(agents=agents)
    assert server.get("agents/b")["notices"] == []
    server.configure(agents=agents, projects={"p": {"path": str(repo), "reviewer": "b"}})
    assert "b cannot run" in server.get("agents/b")["notices"][-1]


def test_a_valid_change_applies_to_the_next_run_and_an_invalid_one_is_reported(server, puppets):
    server.create()
    assert "--model" not in puppets.next().argv
    server.configure(agents={"a": puppets.agent(model="large")})
    server.create()
    assert "large" in puppets.next().argv
    server.configure(agents={"a": puppets.agent(modle="small")})
    server.create()
    assert "large" in puppets.next().argv
    assert "Did you mean 'model'" in server.get("status")["notices"][0]
    assert "modle" in server.refusal(400, "POST", "config/reload")
    assert "modle" in server.refusal(409, "PUT", "agents/a", {"model": "x"})


def test_a_file_that_a_run_could_write_is_loaded_only_on_request(stopped, puppets, repo):
    file = repo / "multica.toml"
    stopped.configure(file, agents={"a": puppets.agent()})
    server = stopped.up(config=file)
    server.create(directory=repo)
    puppets.next().complete()
    server.ended("T-1")
    server.configure(file, agents={"a": puppets.agent(), "planted": puppets.agent()})
    state = server.get("status")
    assert (state["agents"], "config reload" in state["notices"][0]) == (["a"], True)
    server.refusal(409, "PUT", "agents/a", {"model": "x"})
    assert list(server.post("config/reload")["config"]["agents"]) == ["a", "planted"]


def test_an_edit_keeps_comments_and_a_refused_one_changes_nothing(stopped):
    text = '# Mine.\n[agents.a]\nprovider = "codex"  # Cheap.\n'
    stopped.home.config.write_text(text)
    server = stopped.up()
    for body in ({"max_turns": 2}, {"colour": "red"}, {"args": [None]}, {"provider": None}):
        server.refusal(400, "PUT", "agents/a", body)
    server.refusal(400, "POST", "agents", {"name": "no good", "provider": "codex"})
    server.refusal(409, "POST", "agents", {"name": "a", "provider": "codex"})
    assert server.home.config.read_text() == text
    assert server.call("PUT", "agents/A", {"env": {"K": "v"}})["settings"]["env"] == {"K": "[hidden]"}
    server.post("agents", name="b", provider="scripted", script=[{"say": "Hi."}])
    edited = server.home.config.read_text()
    assert edited.startswith(text)
    assert tomllib.loads(edited)["agents"]["b"]["script"] == [{"say": "Hi."}]


@pytest.mark.parametrize("loss", ["unlink", "truncate"])
def test_a_file_that_goes_does_not_bring_the_defaults_back_unasked(server, loss):
    server.home.config.unlink() if loss == "unlink" else server.home.config.write_text("")
    state = server.get("status")
    assert (state["agents"], "gone or empty" in state["notices"][0]) == (["a", "b"], True)
    assert server.post("config/reload")["config"]["agents"] == {}


def test_removing_a_table_keeps_the_comments_of_the_next(stopped):
    tables = [
        '[agents.a]\nprovider = "codex"\n\n',
        '# About b.\n[agents.b]\nprovider = "codex"\n\n',
        "# Limits.\n[runtime]\n",
    ]
    stopped.home.config.write_text("".join(tables))
    stopped.up().call("DELETE", "agents/a")
    assert stopped.home.config.read_text() == "".join(tables[1:])
    stopped.call("DELETE", "agents/b")
    assert tables[2] in stopped.home.config.read_text()


def test_settings_that_were_read_can_be_put_back(server):
    server.post("agents", name="c", provider="scripted", env={"KEY": "kept"}, script=[{"wait": "1500ms"}])
    before = tomllib.loads(server.home.config.read_text())["agents"]["c"]["env"]
    server.call("PUT", "agents/c", server.get("agents/c")["settings"])
    assert tomllib.loads(server.home.config.read_text())["agents"]["c"]["env"] == before == {"KEY": "kept"}
