"""Seeded edits of files that have comments everywhere. Each line is labelled with what it belongs to."""

import json
import random
import tomllib

import pytest

from multica_local.config import edit

WORDS = ["a", "b # c", 'say "x"', "it's", "C:\\dir", "[agents.z]", "é\x1b\x7f", "", '"""', "x\n\ny\r\n", "'''"]


class Sample:
    """A random file. `lines` pairs each line with the path whose edit may change it, or with None."""

    def __init__(self, seed):
        self.random, self.lines = random.Random(seed), []
        for name in "abc":
            self.agent(name)
        self.comment(None)
        self.newline = self.random.choice(["\n", "\r\n"])
        self.text = self.newline.join(line for line, _ in self.lines) + self.random.choice(["", self.newline])

    def put(self, line, path, noted=True):
        self.lines.append((line + f"  # note {len(self.lines)} ]" * noted, path))

    def comment(self, path):
        for _ in range(self.random.randrange(3)):
            self.put(self.random.choice(["# [agents.old]", '  # x = """', "#"]), path)

    def agent(self, name):
        self.comment(None)
        self.lines += [("", None)] * self.random.randrange(2)
        self.put(f"# About {name}", None)
        self.put(self.random.choice(["[agents.{}]", '[ agents . "{}" ]']).format(name), (name,))
        self.comment((name,))
        self.put("  model='m'", (name, "model"))
        self.put("args = [", (name, "args"))
        for index in range(3):
            self.comment((name, "args"))
            self.put(f"\t'{index}'" + "," * (index < 2 or self.random.randrange(2)), (name, "args", index))
        self.put("]", (name, "args"))
        self.put('instructions = """', (name, "instructions"), noted=False)
        for index, line in enumerate([f"# {name} \\u00e9", f"[agents.{name}2]", f'{name} \\"q"']):
            self.put(line, (name, "instructions", index), noted=False)
        self.put('"""', (name, "instructions"))
        match self.random.randrange(3):
            case 0:
                self.put('env = {A="1", B = "2" }', (name, "env", "*"))
            case form:
                if form == 2:
                    self.put(f"[agents.{name}.env]", (name, "env"))
                for key in "AB":
                    self.comment((name,))
                    self.put(f'{"env." * (form == 1)}{key} = "1"', (name, "env", key))
        for index in range(self.random.randrange(3)):
            self.put(f"[[agents.{name}.script]]", (name, "script", index))
            self.put(f"say = '{index}'", (name, "script", index))

    def an_edit(self, name, old):
        """Returns the values to set, the entry that they should give, and the paths whose lines may change."""
        word, index = self.random.choice(WORDS), self.random.randrange(3)
        args, lines, steps = old["args"], old["instructions"].split("\n"), old.get("script", [])
        lines[index] = word
        key, value, *touched = self.random.choice(
            [
                ("model", word, ()),
                ("model", None, ()),
                ("thinking", word),
                ("args", None, ()),
                ("args", [*args[:index], word, *args[index + 1 :]], (index,)),
                ("args", [*args[:index], word, *args[index:]]),
                ("args", [*args[:index], *args[index + 1 :]], (index,)),
                ("args", [*args, word], (2,)),
                ("instructions", "\n".join(lines), (index,)),
                ("env", {"A": word}, ("A",), ("*",)),
                ("env", {"B": None, word: word}, ("B",), ("*",)),
                ("script", [*steps[:index], {"say": word}, *steps[index:]]),
                ("script", [*steps[:index], {"say": word}, *steps[index + 1 :]], (index,)),
                ("script", steps[1:], (0,)),
            ]
        )
        merged = {k: v for k, v in (old["env"] | value).items() if v is not None} if key == "env" else value
        entry = {k: v for k, v in (old | {key: merged}).items() if v is not None}
        return {key: value}, entry, [(name, key, *path) for path in touched]

    def check(self, result, agents, touched):
        assert tomllib.loads(result) == {"agents": agents}
        assert "\n" not in result.replace(self.newline, "")
        spared = [(line, path) for line, path in self.lines if not any((path or ())[: len(it)] == it for it in touched)]
        lines = result.split(self.newline)
        remaining = iter(lines)
        assert [line for line, _ in spared if line and line not in remaining] == []
        for (comment, _), (header, path) in zip(self.lines, self.lines[1:], strict=False):
            if comment.startswith("# About"):
                assert [*lines, ""][lines.index(comment) + 1] == (header if path[0] in agents else "")


@pytest.mark.parametrize("batch", range(4))
def test_an_edit_changes_only_its_own_lines(batch):
    for seed in range(batch * 100, batch * 100 + 100):
        sample = Sample(seed)
        agents, name = tomllib.loads(sample.text)["agents"], sample.random.choice("abc")
        values, entry, touched = sample.an_edit(name, agents[name])
        sample.check(edit.with_entry(sample.text, "agents", name, values), agents | {name: entry}, touched)
        others = {key: agent for key, agent in agents.items() if key != name}
        sample.check(edit.without_entry(sample.text, "agents", name), others, [(name,)])
        sample.check(edit.with_entry(sample.text, "agents", "n.1", entry), agents | {"n.1": entry}, [])
        assert edit.with_entry(sample.text, "agents", name, agents[name]) == sample.text


@pytest.mark.parametrize(
    "text",
    [
        'agents = { a = { args = ["x", "y"], env.A = "1" } }',
        'agents.a.args = [ "x" # one\n , "y" ]\nagents.a.env.A = "1"\n[runtime]\n',
        '[agents]\na = { env = { A = "1" }, args = ["x", "y",] }\n',
        '[agents.a.env]\nA = "1"\n',
    ],
)
@pytest.mark.parametrize("args", [[], ["y"], ["x"], ["w", "x", "z", "y", "v"]], ids=json.dumps)
def test_a_table_is_edited_in_whatever_form_it_has(text, args):
    text = edit.with_entry(text, "agents", "a", {"args": args, "env": {"A": None, "B": "2"}})
    text = edit.with_entry(text, "agents", "b", {"model": "m"})
    assert tomllib.loads(text)["agents"] == {"a": {"args": args, "env": {"B": "2"}}, "b": {"model": "m"}}
    assert tomllib.loads(edit.without_entry(edit.without_entry(text, "agents", "a"), "agents", "b"))["agents"] == {}


def test_adding_and_removing_leave_a_windows_file_as_it_was(stopped):
    saved = '\ufeff# Mine\r\n[agents.a]\r\nprovider = "scripted"\r\n\r\n# Limits\r\n[runtime]'.encode()
    stopped.home.config.write_bytes(saved)
    stopped.up().post("agents", name="b", provider="scripted")
    added = b'[agents.b]\r\nprovider = "scripted"\r\n\r\n# Limits'
    assert stopped.home.config.read_bytes() == saved.replace(b"# Limits", added)
    stopped.call("DELETE", "agents/b")
    assert stopped.home.config.read_bytes() == saved


def test_edits_from_several_processes_all_apply_and_a_name_is_taken_once(stopped):
    stopped.home.config.unlink(missing_ok=True)
    names = [*"stuvwxy", "y"]
    commands = [stopped.start_cli("agent", "create", name, "--provider", "scripted") for name in names]
    errors = [command.communicate()[1] for command in commands]
    assert sorted(command.returncode for command in commands) == [0] * 7 + [1], errors
    assert set(names) <= set(tomllib.loads(stopped.home.config.read_text())["agents"])
