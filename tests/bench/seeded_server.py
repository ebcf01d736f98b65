"""A server on stored work. Its properties make what a line of `timed_calls.py` needs, before the clock starts."""

import json
import os
import random
import re
import shutil
import subprocess
import time
from functools import cached_property
from itertools import count

from tests.bench.subjects import Ours
from tests.github.stand_in import GH

REQUEST = re.compile(r"([A-Z]+) (\S+) ?(.*)")
PLACEHOLDER = re.compile(r"\{(\w+)\}")
MCP_CALL = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "list_issues"}})
CLAUDE = (
    {"type": "system", "subtype": "init", "session_id": "one"},
    {"type": "result", "subtype": "success", "is_error": False, "result": "Done.", "session_id": "one"},
)
FILES = {
    "user/.gitconfig": "[user]\nname = Ada\nemail = ada@example.com\n",
    "bin/gh": GH,
    "stand-in": "#!/bin/sh\n" + "".join(f"echo '{json.dumps(event)}'\n" for event in CLAUDE),
    "notes/SKILL.md": "---\nname: notes\ndescription: Takes notes.\n---\nWrite it down.\n",
    "list.md": "- [ ] One\n- [ ] Two\n",
    "quick.toml": '[agents.builder]\nprovider = "claude"\n',
    "quick.scenario.toml": """scripts.builder = [{ say = "Done." }]
        events = [{ issue = { title = "Go" } }]
        expect.runs = [{ agent = "builder", status = "completed" }]""",
}
REPOSITORIES = """mkdir cwd; git init -qb main repo; git init -q --bare remote; cd repo
    for n in $(seq 20); do seq 100 >$n.py; done; git add .; git commit -qm Start
    git remote add origin ../remote; git push -q origin main; git clone -q . ../desk"""
COMMANDS = {
    "builder": ["true"],
    "reviewer": ["true"],
    "planner": ["echo", "A plan."],
    "failing": ["false"],
    "sleeper": ["sleep", "600"],
    "editor": ["sh", "-c", "for n in 1 2 3; do echo $MULTICA_TASK_ID >>$n.py; done"],
}


class SeededServer(Ours):
    def __init__(self, folder, stock, program=Ours.program):
        super().__init__(folder)
        self.program, self.words = program, stock.words
        self.numbers, self.chance, self.names = list(range(1, stock.issues + 1)), random.Random(1), count()
        self.environ |= {"PATH": f"{folder}/bin:/usr/bin:/bin", "MULTICA_LOCAL_HOME": str(self.home), "EDITOR": "true"}
        for name, text in FILES.items():
            (folder / name).parent.mkdir(exist_ok=True)
            (folder / name).write_text(text)
            (folder / name).chmod(0o700)
        self.shell(REPOSITORIES)
        shutil.copy(stock.path, self.home / "multica.db")
        os.sync()  # or the first flushes would wait for the copy

    def __enter__(self):
        super().__enter__()
        self.call("POST", "/api/skills", {"source": str(self.folder / "notes")})
        return self

    def __exit__(self, *_):
        self.connection.close()
        super().__exit__()
        subprocess.run([self.program, "down"], env=self.environ, capture_output=True)  # what `up --detach` left

    def configure(self, tables=None, **commands):
        agents = {name: {"provider": "command", "command": argv} for name, argv in (COMMANDS | commands).items()}
        talker = {"provider": "claude", "executable": str(self.folder / "stand-in"), "permissions": "full"}
        usual = {
            "agents": agents | {"talker": talker},
            "server": {"hosts": ["phone.test"]},
            "squads": {"team": {"leader": "builder", "members": {"reviewer": "Reviews"}}},
            "projects": {name: {"path": str(self.folder / name), "dev": ":"} for name in ("repo", "desk")},
            "autopilots": {"nightly": {"assignee": "builder", "prompt": "Go.", "cron": "0 3 29 2 *", "webhook": True}},
        }
        super().configure(usual | (tables or {}))

    def line_ms(self, line, program=None):
        line = PLACEHOLDER.sub(lambda found: str(getattr(self, found[1])), line)
        request, began = REQUEST.fullmatch(line), time.perf_counter()
        if request:
            self.connection.request(request[1], request[2], request[3].encode(), self.headers)
            response = self.connection.getresponse()
            said, worked = response.read(), response.status < 400
        else:
            self.connection.close()  # or the server would, during a long row of commands
            given = {"cwd": self.folder / "cwd", "env": self.environ, "input": MCP_CALL, "text": True}
            done = subprocess.run([program or self.program, *line.split()], capture_output=True, **given)
            said, worked = done.stdout + done.stderr, done.returncode == 0
        took = time.perf_counter() - began
        assert worked, f"{line}: {said}"
        return took * 1000

    def claim_ms(self):
        time.sleep(0.03)
        began = time.time()
        self.submit()
        return (self.next_stamp() - began) * 1000

    def shell(self, script):
        subprocess.run(["sh", "-ec", script], cwd=self.folder, env=self.environ, check=True)

    def settle(self):
        """Until nothing runs, or is about to."""
        while (status := self.ask_status())["holders"] or status["tasks"]["queued"]:
            time.sleep(0.005)

    def run(self, assignee, **fields):
        """Gives the issue and its task."""
        issue = self.submit(assignee, **fields)
        self.settle()
        return issue, self.call("GET", f"/api/issues/{issue}/task-runs")[0]["id"]

    def spare(self, table, **settings):
        self.call("POST", f"/api/{table}", {"name": (name := self.name), **settings})
        return name

    # Stored rows: another each time, so that no cache helps.
    item = property(lambda self: self.chance.choice(self.numbers))
    issue = property(lambda self: f"MUL-{self.item}")
    task = property(lambda self: f"T-{self.item * 10}")
    word = property(lambda self: self.chance.choice(self.words))
    doomed = property(lambda self: f"MUL-{self.numbers.pop()}")

    # New each time.
    ran = property(lambda self: self.run("builder")[0])
    planned = property(lambda self: self.run("planner", plan=True)[0])
    plan = property(lambda self: self.call("GET", f"/api/issues/{self.planned}")["questions"][0]["id"])
    contest = property(lambda self: self.run(None, project="repo", candidates="editor,builder")[0])
    failed = property(lambda self: self.run("failing")[1])
    deferred = property(lambda self: self.run("builder", start_at="2099-01-01T00:00:00Z")[1])
    branch = property(lambda self: self.run("editor", project="repo", mode="worktree")[0])
    attachment = property(lambda self: self.call("POST", "/api/attachments?name=notes.json", {})["id"])
    edit = property(lambda self: self.run("editor", project="desk")[1])
    code = property(lambda self: self.call("POST", "/api/sign-in-links")["url"].partition("=")[2])
    webhook = property(lambda self: self.call("GET", "/api/autopilots/nightly")["webhook_url"].rpartition("/")[2])
    spare_agent = property(lambda self: self.spare("agents", provider="scripted"))
    spare_squad = property(lambda self: self.spare("squads", leader="builder"))
    spare_project = property(lambda self: self.spare("projects", path=str(self.folder / "cwd")))
    spare_autopilot = property(lambda self: self.spare("autopilots", assignee="builder", prompt="Go."))
    spare_skill = property(lambda self: self.spare("skills", source=str(self.folder / "notes")))

    @property
    def name(self):
        """One that nothing has. The file starts over, so that it does not grow from line to line."""
        self.configure(job=self.job)
        self.ask_status()
        return f"name{next(self.names)}"

    @property
    def sign_in(self):
        path = self.call("POST", "/api/sign-in-links", {"qr": True})["url"].removeprefix("https://phone.test")
        self.connection.request("GET", path, headers={"Host": "phone.test", "X-Forwarded-Proto": "https"})
        self.connection.getresponse().read()
        return self.call("GET", "/api/sign-ins")[-1]["id"]

    @property
    def a_failure(self):
        """In the inbox, for a line that does not name it."""
        self.run("failing")
        return ""

    @property
    def conflict(self):
        issue = self.branch
        self.shell(f"cd repo; echo {issue} >>1.py; git commit -qam Meanwhile")
        return issue

    @property
    def merged(self):
        self.call("POST", f"/api/issues/{(issue := self.branch)}/merge")
        return issue

    @property
    def queued_merge(self):
        """Waits in the merge queue, for a check that does not end."""
        issue = self.branch
        self.configure({"projects": {"repo": {"path": str(self.folder / "repo"), "check": "sleep 600"}}}, job=self.job)
        self.call("POST", f"/api/issues/{issue}/merge", {"wait": False})
        while self.call("GET", "/api/merge-queue")[0]["state"] != "checking":
            time.sleep(0.005)
        self.configure(job=self.job)
        return issue

    @property
    def pushable(self):
        """Builds on no commit that the remote lacks."""
        self.shell("git -C repo push -q origin main")
        return self.branch

    @property
    def followed(self):
        """Has a pull request, with a comment that is held."""
        self.call("POST", f"/api/issues/{(issue := self.pushable)}/pr")
        self.call("POST", f"/api/issues/{issue}/github/refresh")
        return issue

    @property
    def undone(self):
        return self.call("POST", f"/api/tasks/{self.edit}/undo")["id"]

    @property
    def session(self):
        self.call("DELETE", f"/api/tasks/{self._talked}/takeover")
        return self._talked

    @property
    def taken(self):
        self.call("POST", f"/api/tasks/{self.session}/takeover")
        return self._talked

    @property
    def suite(self):
        """Has a case with no result, and no run under way."""
        path = self.folder / "suite.toml"
        self.settle()
        case = f'base = "HEAD"\nsolution = "HEAD"\nstatement = "Case {next(self.names)}"\ntests = ["1.py"]'
        path.write_text(f'project = "repo"\ntest = "false"\n[[cases]]\n{case}\n')
        return path

    @property
    def running_suite(self):
        return self.call("POST", "/api/evals", {"suite": str(self.suite), "agents": ["sleeper"]})["id"]

    @property
    def running_suite_file(self):
        return self.call("GET", f"/api/evals/{self.running_suite}/progress")["path"]

    @property
    def backup(self):
        """Once the server has stopped, for a restore."""
        self.process.wait()
        return self.folder / "backup.db"

    # Made once.
    _talked = cached_property(lambda self: self.run("talker")[1])
    _worked = cached_property(lambda self: self.run("editor", project="repo", mode="worktree"))
    reviewed = property(lambda self: self._worked[0])
    reviewed_task = property(lambda self: self._worked[1])
    workspace = property(lambda self: self.call("GET", f"/api/issues/{self.reviewed}/workspaces")[0]["id"])
    blob = property(lambda self: self.call("GET", f"/api/issues/{self.reviewed}/diff")["files"][0]["new_id"])

    @cached_property
    def chat(self):
        chat = self.call("POST", "/api/chats", {"agent": "builder"})["id"]
        self.call("POST", f"/api/chats/{chat}/messages", {"content": "Hello."})
        self.settle()
        return chat

    @cached_property
    def fired(self):
        self.call("POST", "/api/autopilots/nightly/trigger")
        self.settle()
        return "nightly"
