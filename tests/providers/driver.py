"""Takes a provider through one launch without the engine."""

import shutil
import subprocess
import tempfile
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import anyio
import psutil

from multica_local.config.schema import Agent
from multica_local.model.records import Outcome
from multica_local.model.words import MessageType
from multica_local.providers.base import TOKEN_VARIABLE, Job, Launch, Reader
from multica_local.providers.registry import provider_of
from multica_local.runtime import litter
from multica_local.runtime.workspace import write_files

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


def make_job(agent: Agent, directory: Path, home: Path, environment: Mapping[str, str], **changes) -> Job:
    """`home` stands for the server's own."""
    scratch = changes.setdefault("scratch", str(home / "scratch"))
    environment = {
        **environment,
        **agent.env,
        "TMPDIR": scratch,
        "PWD": str(directory),
        TOKEN_VARIABLE: RUN_TOKEN,
    }

    async def execute(argv: Sequence[str]) -> tuple[int, str]:
        done = await anyio.run_process(argv, cwd=directory, env=environment, stderr=subprocess.STDOUT, check=False)
        return done.returncode, done.stdout.decode()

    fields = {
        "name": "builder",
        "program": shutil.which(agent.provider, path=environment["PATH"]) or f"/bin/{agent.provider}",
        "prompt": "Work on this.",
        "resume": None,
        "earlier_runs": 0,
        "callback_url": "http://127.0.0.1:9/mcp",
        "state": home / "tools",
        "caches": home / "cache",
        "unreadable": [home / "token"],
        "unwritable": [home / "multica.toml"],
    }
    return Job(agent=agent, directory=str(directory), environment=environment, execute=execute, **fields | changes)


def drive(job: Job, meanwhile: Callable[[subprocess.Popen], None] | None = None) -> Run:
    provider = provider_of(job.agent.provider)
    anyio.run(provider.check, job)
    launch = anyio.run(provider.launch, job)
    write_files(launch)
    with (
        tempfile.TemporaryFile("w+") as stdin,
        tempfile.TemporaryFile("w+") as out,
        tempfile.TemporaryFile("w+") as err,
    ):
        stdin.write(launch.stdin)
        stdin.seek(0)
        env = {**job.environment, **launch.env}
        with subprocess.Popen(launch.argv, cwd=job.directory, env=env, stdin=stdin, stdout=out, stderr=err) as process:
            try:
                if meanwhile:
                    meanwhile(process)
                process.wait(100)
            finally:
                if process.poll() is None:
                    kill_tree(process)
        out.seek(0)
        err.seek(0)
        lines, stderr = out.read().splitlines(), err.read()
    litter.remove(launch.litter)
    reader = replay(job.agent.provider, lines, stderr, job.resume)
    return Run(launch, reader, reader.judge(process.returncode), process.returncode, lines, stderr)


def replay(provider: str, lines: Sequence[str], stderr: str = "", resume: str | None = None) -> Reader:
    reader = provider_of(provider).reader(resume)
    for line in lines:
        reader.read(line)
    for line in stderr.splitlines():
        reader.read_error(line)
    return reader


def kill_tree(process: subprocess.Popen) -> None:
    """The tool goes first, so that it cannot tidy up."""
    descendants = psutil.Process(process.pid).children(recursive=True)
    process.kill()
    for descendant in descendants:
        with suppress(psutil.NoSuchProcess):
            descendant.kill()
    process.wait()
