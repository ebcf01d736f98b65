"""Each kind of confined work, as a way to have it run some shell scripts, one call for each."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from multica_local.model.script import Step
from multica_local.testing.model_server import ModelServer
from multica_local.testing.tool_configs import tool_config_for
from tests.confinement.world import World, shell_agent
from tests.conformance.profile import profile_of

OPENED = {"writable": ["~/.gradle"], "readable": ["~/.kube"]}
Play = Callable[[World, Sequence[str], str], dict]
"""Takes the calls and the issue's mode, and gives the task that made them."""


class Row(NamedTuple):
    name: str
    play: Play
    modes: Sequence[str] = ("in_place", "worktree")
    tools: Sequence[str] = ()  # the real ones that it needs
    exceptions: Mapping[str, str] = {}  # each act that comes out the other way, by its text, and why


def command(world, calls, mode, permissions="workspace"):
    world.up({"a": shell_agent("; ".join(calls), permissions)}, **OPENED)
    return world.run(mode=mode)


def scripted(world, calls, mode):
    script = [*({"run": call} for call in calls), {"say": "Done."}]
    world.up({"a": {"provider": "scripted", "permissions": "workspace", "script": script}}, **OPENED)
    return world.run(mode=mode)


def check(world, calls, mode):
    # A check that changes the work is run again, and the acts can be done only once.
    once = f"test -e checked && exit; touch checked; {'; '.join(calls)}"
    world.up({"a": shell_agent("touch new.txt")}, check=once, **OPENED)
    return world.run(mode=mode)


def setup(world, calls, mode):
    """The second issue starts from the first one's unmerged work. Its own agent is not confined."""
    agents = {"a": shell_agent("touch changed"), "b": shell_agent("true", "full")}
    world.up(agents, setup=f"test -e changed || exit 0; git switch -q --detach; {'; '.join(calls)}", **OPENED)
    first = world.run(mode=mode)
    return world.run("b", mode=mode, after=[first["issue_id"]])


def dev(world, calls, mode):
    """Between runs a worktree is on its branch, which confined work cannot move."""
    detach = "git switch -q --detach; " if mode == "worktree" else ""
    server = world.up({"a": shell_agent("true")}, dev=detach + "; ".join(calls), **OPENED)
    task = world.run(mode=mode)
    server.post(route := f"issues/{task['issue_id']}/dev")
    server.until(lambda: server.get(route)["ending"])
    return task


def real_tool(provider: str) -> Play:
    """Plays the calls through a real tool and the scripted model. Its row needs `tools=[provider]`."""

    def play(world, calls, mode):
        model = world.stack.enter_context(ModelServer([*(Step(run=call) for call in calls), Step(say="Done.")]))
        (folder := world.root / "pointing").mkdir()
        world.up({"a": {"provider": provider, **tool_config_for(model.url, provider, folder)}}, **OPENED)
        return world.run(mode=mode)

    return play


def acp(world, calls, mode):
    model = world.stack.enter_context(ModelServer([*(Step(run=call) for call in calls), Step(say="Done.")]))
    (folder := world.root / "pointing").mkdir()
    world.up({"a": {"provider": "acp", **profile_of("acp").fake(model.url, folder)}}, **OPENED)
    return world.run(mode=mode)


ROWS = [
    Row("Claude Code", real_tool("claude"), tools=["claude"]),
    Row(
        "Codex",
        real_tool("codex"),
        tools=["codex"],
        exceptions={"Use that server in a later call": "it ends with its call"},
    ),
    Row("Pi", real_tool("pi"), tools=["pi"]),
    Row("OpenCode", real_tool("opencode"), modes=["worktree"], tools=["opencode"]),
    Row("`acp`", acp),
    Row("`command`", command),
    Row("`scripted`", scripted),
    Row("`check`", check),
    Row("`dev`", dev),
    Row("`setup`", setup, modes=["worktree"]),
]
