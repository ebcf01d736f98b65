"""`python -m tests.pages.readme_picture` remakes the README's picture of the review. It needs `pngquant`."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.pages.browser_helpers import chromium, loaded, signed_in
from tests.support.servers import ServerInProcess

PICTURE = Path(__file__).parents[2] / "docs/review.png"
CLIENT = """import time

from billing.transport import Response, send


def get(path: str) -> Response:
    return send("GET", path)


def post(path: str, body: dict) -> Response:
    return send("POST", path, body)
"""
TESTS = """from billing import client, transport


def test_an_invoice_is_fetched():
    assert client.get("/invoices/7").status == 200
"""
TRANSPORT = """from collections import namedtuple

Response, answers = namedtuple("Response", "status"), []
send = lambda *request: Response(answers.pop(0) if answers else 200)
"""
FILES = {"billing/client.py": CLIENT, "billing/transport.py": TRANSPORT, "tests/test_client.py": TESTS}
FILES |= {"conftest.py": "", ".gitignore": ".*_cache\n__pycache__\n"}
RETRIES = """    for pause in PAUSES:
        response = send("GET", path)
        if response.status not in (502, 503, 504):
            return response
        time.sleep(pause)
"""
NEW_TEST = """

def test_a_busy_service_is_asked_again():
    transport.answers += [503, 503, 200]
    assert client.get("/invoices/7").status == 200
"""
FIXED = CLIENT.replace("send\n", "send\n\nPAUSES = (1, 2, 8)  # seconds\n", 1).replace(
    '    return send("GET"', f'{RETRIES}    return send("GET"'
)
AUTHOR = [
    {"write": "billing/client.py", "content": FIXED},
    {"write": "tests/test_client.py", "content": TESTS + NEW_TEST},
    {"say": "`get` now tries again after a 502, 503 or 504. I left `post` alone, since a repeat could charge twice."},
]
REVIEWER = [
    {"verdict": "approve", "content": "The pauses are bounded, and the test covers them."},
    {"say": "Approved."},
]
TITLES = (
    *("Retry failed requests to the billing service", "Round totals to whole cents", "Paginate the invoices"),
    *("Show the VAT on receipts", "Cache the exchange rates"),
)


def finish_the_work(server, project):
    for name, content in FILES.items():
        (project / name).parent.mkdir(parents=True, exist_ok=True)
        (project / name).write_text(content)
    commit = "git init -q -b main && git add -A && git -c user.name=A -c user.email=a@example.com commit -qm Start"
    subprocess.run(commit, shell=True, cwd=project, env=server.environ, check=True)
    others = [{"run": "touch $MULTICA_TASK_ID.py"}, {"say": "Done."}]
    scripts = {"claude": AUTHOR, "codex": REVIEWER, "gemini": others}
    server.configure(
        agents={name: {"provider": "scripted", "script": script} for name, script in scripts.items()},
        projects={"shop": {"path": str(project), "mode": "worktree", "check": "pytest", "reviewer": "codex"}},
    )
    for number, title in enumerate(TITLES):
        issue = server.create("gemini" if number else "claude", title, project="shop")
        server.until(lambda issue=issue: server.status(issue) == "in_review")


def main():
    with tempfile.TemporaryDirectory() as top, chromium() as browser:
        path = os.pathsep.join([str(Path(sys.executable).parent), os.defpath])
        server = ServerInProcess(Path(top, ".multica-local"), {"HOME": top, "PATH": path}).up()
        try:
            finish_the_work(server, Path(top, "code/shop"))
            page = signed_in(browser, server.post("sign-in-links")["url"], viewport={"width": 1280, "height": 720})
            page.goto("/review")
            loaded(page)
            page.get_by_text("time.sleep").wait_for()
            page.get_by_role("button", name="Merge and next").click(trial=True)  # once it is enabled
            page.mouse.move(0, 0)
            page.screenshot(path=PICTURE)
        finally:
            server.down()
    subprocess.run(["pngquant", "--force", "--strip", "--nofs", "--output", PICTURE, PICTURE], check=True)


main()
