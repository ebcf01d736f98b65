"""The test's side of `puppet_tool.py`. A launch is an event to wait for, and every line is the test's choice."""

import json
import socket
import sys
from contextlib import suppress
from pathlib import Path

import psutil

from multica_local.process.relatives import is_alive

PATIENCE = 30


class Puppet:
    """Speaks like Claude Code, unless it is told lines of its own."""

    def __init__(self, connection):
        self._connection, self._channel = connection, connection.makefile("rw")
        launch = json.loads(self._channel.readline())
        self.argv, self.env, self.prompt = launch["argv"], launch["env"], launch["prompt"]
        self.cwd = Path(launch["cwd"])
        self.process = psutil.Process(launch["pid"])
        self.task, self.issue = self.env["MULTICA_TASK_ID"], self.env.get("MULTICA_ISSUE_ID")
        self.agent = self.env["MULTICA_AGENT_NAME"]
        self.token = self.env["MULTICA_TOKEN"]
        self.resumed = next((b for a, b in zip(self.argv, self.argv[1:]) if a in ("--resume", "resume")), None)  # noqa: B905
        self.session = None

    def do(self, code):
        print(json.dumps(code), file=self._channel, flush=True)
        return json.loads(self._channel.readline())

    def hear(self):
        """The next line of Claude Code's input; None if that is closed."""
        return json.loads(self.do("result = sys.stdin.readline()") or "null")

    def responds(self):
        try:
            return self.do("result = True")
        except (OSError, ValueError):
            return False

    def emit(self, **event):
        self.do(f"print({json.dumps(event)!r})")

    def begin(self):
        if self.session is None:
            self.session = self.resumed or f"session-of-{self.task}"
            self.emit(type="system", subtype="init", session_id=self.session)
        return self

    def say(self, text):
        self._block("assistant", type="text", text=text)

    def open_call(self, call_id="call-1"):
        self._block("assistant", type="tool_use", id=call_id, name="Bash", input={"command": "make test"})

    def close_call(self, call_id="call-1", output="ok", failed=False):
        self._block("user", type="tool_result", tool_use_id=call_id, content=output, is_error=failed)

    def conclude(self, text="Done.", **fields):
        self.begin().emit(**{"type": "result", "subtype": "success", "is_error": False, "result": text, **fields})

    def complete(self, text="Done.", **fields):
        self.conclude(text, **fields)
        self.exit(0)

    def fail(self, text, **fields):
        self.conclude(text, **{"is_error": True, "terminal_reason": "api_error", **fields})
        self.exit(1)

    def lose_network(self):
        self.fail("API Error: Connection refused (ECONNREFUSED)")

    def exit(self, code):
        print(json.dumps(f"os._exit({code})"), file=self._channel, flush=True)

    def ignore_sigterm(self):
        self.do("import signal; signal.signal(signal.SIGTERM, signal.SIG_IGN)")

    def spawn(self, shell_command):
        """The command writes the id of the process that it leaves behind to descriptor 3."""
        code = (
            "import subprocess; r, w = os.pipe();"
            f"subprocess.Popen(['bash', '-c', 'exec 3>&%d; ' % w + {shell_command!r}], pass_fds=[w]);"
            "os.close(w); result = int(os.read(r, 20))"
        )
        return psutil.Process(self.do(code))

    def close(self):
        with suppress(OSError):
            self._channel.close()
        self._connection.close()

    @property
    def alive(self):
        return is_alive(self.process)

    def _block(self, role, **block):
        self.begin().emit(type=role, message={"content": [block]})


class Puppets:
    def __init__(self, folder):
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._listener.settimeout(PATIENCE)
        self._all, self._unclaimed = [], []
        self.program = folder / "puppet"
        script = Path(__file__).with_name("puppet_tool.py")
        port = self._listener.getsockname()[1]
        start = f'PUPPET_PORT={port} exec "{sys.executable}" -IS "{script}" "$@"'
        asked = '[ "$2" = status ] && exit'  # whether it is signed in
        self.program.write_text(f'#!/bin/sh\n[ "$1" = --version ] && exec echo 9999.0.0\n{asked}\n{start}\n')
        self.program.chmod(0o755)

    def agent(self, provider="claude", **settings):
        return {"provider": provider, "executable": str(self.program), "permissions": "full", **settings}

    def next(self, issue=None):
        """The next launch, or the next for this issue."""
        while not (found := [puppet for puppet in self._unclaimed if issue in (None, puppet.issue)]):
            connection, _ = self._listener.accept()
            connection.settimeout(PATIENCE)
            self._all.append(Puppet(connection))
            self._unclaimed.append(self._all[-1])
        self._unclaimed.remove(found[0])
        return found[0]

    def close(self):
        self._listener.close()
        for puppet in self._all:
            puppet.close()
