"""The real engine on a temporary home: in a thread with a clock to move, or in a process to signal."""

import json
import os
import signal
import subprocess
import sys
from contextlib import ExitStack, closing, contextmanager
from http.client import HTTPConnection

import anyio
import anyio.from_thread
import anyio.lowlevel
import tomlkit

from multica_local import app
from multica_local.config.home import Home

PATIENCE = int(os.environ.get("MULTICA_TEST_PATIENCE", 240))
CLI = [sys.executable, "-P", "-m", "multica_local"]


class Server:
    def __init__(self, root, environ):
        self.home = Home(root)
        self.environ = environ
        self.running = False
        self.prefix = []

    def configure(self, path=None, **tables):
        self.home.root.mkdir(exist_ok=True)
        draft = self.home.root / "draft"
        draft.write_text(tomlkit.dumps(tables))
        draft.replace(path or self.home.config)

    @property
    def url(self):
        return json.loads(self.home.server.read_text())["url"]

    @contextmanager
    def _response(self, method, path, body=None, token=None, headers=None):
        sent = {"Authorization": f"Bearer {token or self.home.token.read_text()}", **(headers or {})}
        payload = body if body is None or isinstance(body, bytes) else json.dumps(body)
        with closing(HTTPConnection(self.url.removeprefix("http://"), timeout=PATIENCE)) as connection:
            connection.request(method, path if path.startswith("/") else f"/api/{path}", payload, sent)
            with connection.getresponse() as response:
                yield response

    def request(self, *args, **kwargs):
        with self._response(*args, **kwargs) as response:
            return response.status, json.loads(response.read() or "null")

    def call(self, *args, **kwargs):
        status, answer = self.request(*args, **kwargs)
        assert status < 300, answer
        return answer

    def refusal(self, expected, *args, **kwargs):
        status, answer = self.request(*args, **kwargs)
        assert (status, set(answer)) == (expected, {"error", "code"}), answer
        return answer["error"]

    def get(self, path):
        return self.call("GET", path)

    def post(self, path, **body):
        return self.call("POST", path, body)

    def create(self, assignee="a", title="An issue", **fields):
        if fields.get("directory"):
            fields["directory"] = str(fields["directory"])
        return self.post("issues", title=title, assignee=assignee, **fields)["id"]

    def update(self, issue, **fields):
        return self.call("PUT", f"issues/{issue}", fields)

    def comment(self, issue, content="More, please."):
        return self.post(f"issues/{issue}/comments", content=content)

    def status(self, issue):
        return self.get(f"issues/{issue}")["status"]

    def comments(self, issue):
        return [(comment["author"], comment["content"]) for comment in self.get(f"issues/{issue}/comments")]

    def tasks(self, issue):
        return self.get(f"issues/{issue}/task-runs")

    def statuses(self, issue):
        return [task["status"] for task in self.tasks(issue)]

    def task(self, task):
        return self.get(f"tasks/{task}")

    def messages(self, task):
        return self.get(f"tasks/{task}/messages")

    def inbox(self):
        """The kinds of its items, oldest first."""
        return [item["kind"] for item in reversed(self.get("inbox")["items"])]

    def runs(self, autopilot="auto"):
        return self.get(f"autopilots/{autopilot}/runs?limit=100000")

    def holders(self):
        return [holder["task_id"] for holder in self.get("status")["holders"]]

    @contextmanager
    def events(self, path="events", **kwargs):
        def frames(response):
            frame = {}
            for line in response:
                name, _, value = line.decode().rstrip("\n").partition(": ")
                frame[name] = value
                if not name and "data" in frame:
                    yield {"id": int(frame["id"]), **json.loads(frame["data"])}
                    frame = {}

        with self._response("GET", path, **kwargs) as response:
            assert response.status == 200
            yield frames(response)

    def until(self, condition):
        """Looks again after each commit."""
        with self.events() as events:
            while not (result := condition()):
                next(events)
        return result

    def ended(self, task):
        """The task, once it has finished and its processes are gone."""
        self.until(lambda: self.task(task)["completed_at"] and task not in self.holders())
        return self.task(task)

    def settled(self, issue):
        """The issue's tasks, once none is active."""
        self.until(lambda: all(task["completed_at"] for task in self.tasks(issue)))
        return self.tasks(issue)

    def has_read(self, puppet):
        """Returns once all that the tool has printed is stored. The marker is no sign of activity."""
        marker = f"marker {len(self.messages(puppet.task))}"
        puppet.do(f"print({marker!r})")
        self.until(lambda: any(message["content"] == marker for message in self.messages(puppet.task)))

    def cli(self, *args, cwd=None, stdin="", env=None):
        with self.start_cli(*args, cwd=cwd, env=env, stdin=subprocess.PIPE) as process:
            stdout, stderr = process.communicate(stdin, timeout=PATIENCE)
        assert "Traceback" not in stderr, stderr
        return subprocess.CompletedProcess(args, process.returncode, stdout, stderr)

    def cli_json(self, *args, **kwargs):
        done = self.cli(*args, "--output", "json", **kwargs)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    def start_cli(self, *args, cwd=None, env=None, stdin=subprocess.DEVNULL):
        environ = {**self.environ, "MULTICA_LOCAL_HOME": str(self.home.root), **(env or {})}
        pipe = subprocess.PIPE
        argv, cwd = [*self.prefix, *CLI, *map(str, args)], cwd or self.environ["HOME"]
        return subprocess.Popen(argv, cwd=cwd, env=environ, stdin=stdin, stdout=pipe, stderr=pipe, text=True)


class ServerInThread(Server):
    def __init__(self, root, environ, clock):
        super().__init__(root, environ)
        self.clock = clock

    def up(self, config=None, **limits):
        async def serve(task_status):
            async with app.engine(app.Options(self.home, self.environ, config, 0, limits), self.clock) as engine:
                task_status.started(engine)
                await engine.serve()

        with ExitStack() as stack:
            self._portal = stack.enter_context(anyio.from_thread.start_blocking_portal())
            self._served, self.engine = self._portal.start_task(serve)
            self._stack, self.running = stack.pop_all(), True
        return self

    def down(self):
        self._portal.call(self.engine.dispatcher.stop)
        self.wait()

    def wait(self):
        with self._stack:
            self.running = False
            self._served.result(PATIENCE)

    def advance(self, seconds):
        """Returns once the alarms that fell due have had their effect."""

        async def move():
            self.clock.advance(seconds)
            for _ in range(30):
                await anyio.lowlevel.checkpoint()

        self._portal.call(move)

    def suspend(self, seconds):
        """While the server is down, this is how time passes."""
        if self.running:
            self._portal.call(self.clock.suspend, seconds)
        else:
            self.clock.suspend(seconds)


class ServerInProcess(Server):
    def up(self, *flags):
        self.process = self.start_cli("up", "--no-open", "--port", 0, *flags)
        self.running = True
        assert self.process.stdout.readline().startswith("Runtime"), self.wait()
        return self

    def down(self, number=signal.SIGTERM):
        self.process.send_signal(number)
        return self.wait()

    def crash(self):
        self.down(signal.SIGKILL)

    def wait(self):
        self.running = False
        _, stderr = self.process.communicate(timeout=PATIENCE)
        assert "Traceback" not in stderr, stderr
        return self.process.returncode, stderr
