"""Takes a provider through one launch, with the runner's own parts but no database."""

import shutil
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import anyio
import anyio.to_thread
import psutil

from multica_local.clock import Clock
from multica_local.config.home import Home
from multica_local.config.schema import Agent
from multica_local.confinement import placeholders
from multica_local.confinement.policy import Place, sandbox_for
from multica_local.model.enums import MessageType, Permissions
from multica_local.model.records import Outcome
from multica_local.model.redaction import Redactor
from multica_local.process.marks import new_mark
from multica_local.process.tree import ProcessTree
from multica_local.providers.base import TOKEN_VARIABLE, Launch, LaunchRequest, Reader
from multica_local.providers.registry import provider_of
from multica_local.runtime.run.launch_files import write_files
from multica_local.runtime.run.tool_process import ToolProcess
from multica_local.testing.servers import PATIENCE

RUN_TOKEN = "token-of-this-run"


@dataclass
class Run:
    launch: Launch
    reader: Reader
    outcome: Outcome
    code: int
    lines: list[str]
    stderr: str

    @property
    def outputs(self) -> list[str]:
        return [message.output for message in self.reader.messages if message.type is MessageType.TOOL_RESULT]


def make_launch_request(
    agent: Agent, directory: Path, home: Path, environment: Mapping[str, str], **changes
) -> LaunchRequest:
    """`home` stands for the server's own."""
    temp_dir = changes.setdefault("temp_dir", str(home / "temp_dir"))
    environment = {
        **environment,
        **agent.env,
        "TMPDIR": temp_dir,
        "PWD": str(directory),
        TOKEN_VARIABLE: RUN_TOKEN,
    }

    place = changes.get("place") or Place(Home(home), home / "multica.toml", str(directory), temp_dir)
    permissions = provider_of(agent.provider).permissions_of(agent)
    read_only, skills = permissions is Permissions.READ_ONLY, [*changes.get("skills", {}).values()]
    sandbox = sandbox_for(place, environment, read_only=read_only, kept=agent.env, needed=skills)
    execute = partial(ProcessTree(new_mark(), Clock()).execute, str(directory), environment)
    fields = {
        "name": "builder",
        "program": shutil.which(agent.provider, path=environment["PATH"]) or f"/bin/{agent.provider}",
        "prompt": "Work on this.",
        "resume": None,
        "earlier_runs": 0,
        "callback_url": "http://127.0.0.1:9/mcp",
        "state": home / "tools",
        "place": place,
        "sandbox": None if permissions is Permissions.FULL else sandbox,
    }
    return LaunchRequest(
        agent=agent, directory=str(directory), environment=environment, execute=execute, **fields | changes
    )


class Tapped(ProcessTree):
    """Keeps the tool's process, and what it prints."""

    def spawn(self, command, policy, on_output, on_error, on_exit):
        self.lines, self.errors = [], []

        def tap(kept, reader):
            return lambda lines: (kept.extend(lines), reader(lines))

        taps = tap(self.lines, on_output), tap(self.errors, on_error)
        self.child = super().spawn(command, policy, *taps, on_exit)
        return self.child


def drive(request: LaunchRequest, meanwhile: Callable[[psutil.Process], None] | None = None) -> Run:
    return anyio.run(_drive, request, meanwhile)


async def _drive(request, meanwhile):
    provider, processes = provider_of(request.agent.provider), Tapped(new_mark(), Clock())
    await provider.check(request)
    launch = await provider.launch(request)
    write_files(launch)
    tool = ToolProcess(processes, request, launch, provider.reader_for(request, launch), Redactor([]))
    try:
        with anyio.fail_after(PATIENCE):
            if meanwhile:
                await anyio.to_thread.run_sync(meanwhile, psutil.Process(processes.child.pid), abandon_on_cancel=True)
            await processes.child.exited.wait()
    finally:
        await processes.end(grace=0)
        placeholders.remove(launch.placeholders)
    tool.reader.wrap_up()
    code = processes.child.code
    return Run(launch, tool.reader, tool.reader.judge(code), code, processes.lines, "\n".join(processes.errors))


def replay(provider: str, lines: Sequence[str], stderr: str = "", resume: str | None = None) -> Reader:
    reader = provider_of(provider).reader(resume)
    for line in lines:
        reader.read(line)
    for line in stderr.splitlines():
        reader.read_error(line)
    return reader


def kill_tree(process: psutil.Process) -> None:
    """The tool goes first, so that it cannot tidy up."""
    descendants = process.children(recursive=True)
    process.kill()
    for descendant in descendants:
        with suppress(psutil.NoSuchProcess):
            descendant.kill()
