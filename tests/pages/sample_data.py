"""A day's work on a real server, with something on every page. The agents are puppets."""

import subprocess
import time

from tests.support.eval_results import store_eval

USAGE = {"input_tokens": 18_400, "output_tokens": 2_150, "cache_read_input_tokens": 96_000}
SPENT = {"usage": USAGE, "total_cost_usd": 0.37}
DESCRIPTION = """Requests to the billing service fail for good on the first `503`.

- Retry three times, with a growing pause
- Never retry a `POST` that has no idempotency key

```python
client.get("/invoices", retries=3)
```"""

CLIENT = """class Client:
    def get(self, path: str) -> Response:
        return self._send("GET", path)

    def post(self, path: str, body: dict) -> Response:
        return self._send("POST", path, body)
"""
BACKOFF = """import time


def retry(send, *request):
    for pause in (1, 2, 8):  # seconds
        if (response := send(*request)).status < 502:
            return response
        time.sleep(pause)
    raise TimeoutError("The billing service is down.")
"""


def fill_with_sample_data(server, puppets, code):
    """`code` is the folder for the projects. It gives the paths of the pages."""
    for name in ("api", "web", "docs", "review"):
        (code / name).mkdir(parents=True)
    (code / "api/billing").mkdir()
    (code / "api/billing/client.py").write_text(CLIENT)
    commit = "git init -q -b main && git add -A && git -c user.name=A -c user.email=a@example.com commit -qm Start"
    subprocess.run(commit, shell=True, cwd=code / "api", env=server.environ, check=True)
    (code / "review/SKILL.md").write_text("---\nname: review\ndescription: Reads a change for faults.\n---\nRead it.")
    server.configure(
        agents={name: puppets.agent() for name in ("claude", "reviewer", "tester")},
        squads={"core": {"leader": "claude", "members": {"reviewer": "Reads each change"}}},
        projects={name: {"path": str(code / name)} for name in ("web", "docs")}
        | {"api": {"path": str(code / "api"), "check": "true"}},
        autopilots={
            "nightly": {"assignee": "tester", "prompt": "Update **dependencies**.", "cron": "0 3 * * 1-5"},
            "triage": {"assignee": "reviewer", "prompt": "Label the report.", "webhook": True},
        },
    )
    server.post("skills", source=str(code / "review"))

    def run(title, assignee="claude", **fields):
        return puppets.next(server.create(assignee, title, **fields))

    first = run(
        "Retry failed requests in the billing client",
        project="api",
        mode="worktree",
        description=DESCRIPTION,
        priority="high",
        labels=["bug", "billing"],
    )
    first.lose_network()
    second = puppets.next(first.issue)
    _work(second)
    (second.cwd / "billing/client.py").write_text(CLIENT.replace("self._send(", "retry(self._send, ", 1))
    (second.cwd / "billing/backoff.py").write_text(BACKOFF)
    (second.cwd / "logo.png").write_bytes(b"\0")
    second.complete("`get` and `put` now retry on 502, 503 and 504. I added four tests, and **all 112 pass**.", **SPENT)
    server.settled(first.issue)
    server.comment(first.issue, "@reviewer does the pause have an upper limit?")
    puppets.next(first.issue).complete("Yes: 8 seconds, in `backoff.py`.", **SPENT)
    server.settled(first.issue)

    for title in ("Drop support for Python 3.9", "Fix the typo on the pricing page"):
        done = run(title, "tester")
        done.complete(**SPENT)
        server.settled(done.issue)
        server.update(done.issue, status="done")
    failed = run("Translate the onboarding emails", "reviewer", project="docs")
    failed.fail("API Error: 401 Invalid API key", api_error_status=401)
    server.settled(failed.issue)
    server.post("autopilots/nightly/trigger")
    nightly = puppets.next()
    nightly.complete("Two patch releases were taken.", **SPENT)
    server.settled(nightly.issue)

    chat = server.post("chats", agent="claude", project="docs")["id"]
    turn = server.post(f"chats/{chat}/messages", content="Where do we check webhook signatures?")["task"]["id"]
    puppets.next().complete("In `hooks/verify.py`, before the body is parsed.", **SPENT)
    server.ended(turn)

    asks = run("Cache the exchange rates", "tester", project="docs")
    question = {"question": "The rates change hourly. How stale may a price be?", "options": ["One hour", "One day"]}
    server.call("POST", f"issues/{asks.issue}/ask", question, asks.token)
    asks.complete("I have asked, and go on when you answer.", **SPENT)
    server.settled(asks.issue)

    busy = run("Paginate the invoices endpoint", project="api", priority="urgent")
    _work(busy)
    busy.open_call("last")
    other = run("Fix the flaky checkout test", "tester", project="web")
    other.say("The test reads the cart before the price has loaded.")
    server.until(lambda: server.messages(other.task) and server.messages(busy.task)[-1]["call_id"] == "last")
    server.create("claude", "Add an index on invoices.due_at", parent=busy.issue, priority="medium")
    server.create("reviewer", "Document the new page parameters", after=busy.issue)
    later = time.strftime("%Y-%m-%dT%H:00:00Z", time.gmtime(time.time() + 7200))
    server.create("tester", "Run the full browser suite", project="web", start_at=later)
    server.create(None, "Move sessions out of Redis", status="backlog", priority="low")
    played, flags = {"claude": "++ +- ++", "tester": "+- -x -w"}, ["needs_name: retry_after"]
    suite = store_eval(server.home.database, code / "api.toml", played, {"claude": 0.37}, repeats=2, flags=flags)

    return [
        *EVERYWHERE,
        f"/evals/{suite}",
        *(
            "/issues?q=retry",
            f"/issues/{first.issue}",
            f"/issues/{busy.issue}",
            f"/issues/{asks.issue}",
            f"/chats/{chat}",
        ),
        *(f"/tasks/{task}" for task in (second.task, busy.task, failed.task, f"{busy.task}/prompt")),
        *(f"/issues/{first.issue}/diff", f"/tasks/{second.task}/diff", f"/tasks/{failed.task}/diff"),
        *("/autopilots/nightly", "/autopilots/triage", "/inbox?archived=true"),
        *("/edit/agents/claude", "/edit/squads/core", "/edit/projects/api", "/edit/autopilots/nightly"),
    ]


EVERYWHERE = (
    *(
        "/",
        "/issues",
        "/review",
        "/inbox",
        "/queue",
        "/chats",
        "/autopilots",
        "/usage",
        "/agents",
        "/squads",
        "/projects",
    ),
    *("/evals/mine", "/evals/run"),
    *("/evals", "/skills", "/sign-ins", "/new/agents", "/new/squads", "/new/projects", "/new/autopilots"),
)


def _work(puppet):
    def block(role, **fields):
        puppet.begin().emit(type=role, message={"content": [fields]})

    block("assistant", type="thinking", thinking="The client is the one place that every request passes through.")
    puppet.say("I will read the client first, then run its tests.")
    for number, (tool, given, output) in enumerate(
        [
            ("Read", {"file_path": "billing/client.py"}, "class Client:\n    def get(self, path): ..."),
            ("Edit", {"file_path": "billing/client.py", "old_string": "send()", "new_string": "retry(send)"}, "Done."),
            ("Bash", {"command": "pytest tests/bill -q"}, "ERROR: file or directory not found: tests/bill"),
            ("Bash", {"command": "pytest tests/billing -q"}, "112 passed in 3.41s"),
        ]
    ):
        block("assistant", type="tool_use", id=f"call-{number}", name=tool, input=given)
        puppet.close_call(f"call-{number}", output, failed=output.startswith("ERROR"))
