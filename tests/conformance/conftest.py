"""The engine with one provider's tool, against the scripted model."""

import subprocess
from contextlib import ExitStack

import pytest

from multica_local.config.schema import plain_data
from multica_local.model.enums import ProviderName
from multica_local.providers.registry import provider_of
from multica_local.testing.model_server import ModelServer
from multica_local.testing.tool_configs import tool_config_for
from tests.conformance.profile import profile_of
from tests.real.tools import isolate, share_versions, tools_folder
from tests.support.servers import ServerInProcess


class ToolHarness:
    """The real engine, a git repository, and one agent whose tool talks to a scripted model."""

    def __init__(self, name, root, stack):
        self.name, self.root, self._stack = name, root, stack
        self.profile, self.provider = profile_of(name), provider_of(ProviderName(name))
        programs = [self.profile.real] if self.profile.real else []
        self.environment = isolate(tools_folder(programs), root, programs).environment
        self.server = ServerInProcess(root / "home", self.environment)
        share_versions(self.server.home)
        self.project = root / "project"
        self.project.mkdir()
        self.git("init", "-q")
        self.git("commit", "-qm", "Start", "--allow-empty")

    def git(self, *args):
        return subprocess.check_output(["git", *args], cwd=self.project, env=self.environment, text=True)

    def start(self, script, settings=None, **issue):
        self.model = self._stack.enter_context(ModelServer(script))
        folder = self.root / "pointing"
        folder.mkdir()
        agent = (
            self.profile.fake(self.model.url, folder)
            if self.profile.fake
            else tool_config_for(self.model.url, self.name, folder)
        )
        agent = {
            "provider": self.name,
            **agent,
            **(settings or {}),
            "env": agent.get("env", {}) | (settings or {}).get("env", {}),
        }
        if not self.profile.asks_model:
            agent["script"] = plain_data(script)
        if not self.provider.sandboxed:
            agent["permissions"] = "full"
        self.agent = agent
        self._configure(agent)
        self.server.up()
        self._stack.callback(lambda: self.server.running and self.server.down())
        return self.server.create(**{"title": "Do the work", "directory": self.project, **issue})

    def change_agent(self, **settings):
        self._configure(self.agent | settings)
        self.server.post("config/reload")

    def _configure(self, agent):
        project = {"path": str(self.project), "writable": [self.environment["NODE_COMPILE_CACHE"]]}
        runtime = {"attempts": {"provider_network": 1}}
        self.server.configure(runtime=runtime, agents={"a": agent}, projects={"p": project})

    def completed(self, issue):
        task = self.server.settled(issue)[-1]
        assert task["status"] == "completed", (task["failure_reason"], task["error"], self.server.messages(task["id"]))
        return task


@pytest.fixture
def harness(name, tmp_path_factory):
    with ExitStack() as stack:
        yield ToolHarness(name, tmp_path_factory.mktemp(name), stack)
