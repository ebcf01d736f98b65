"""Checks that a built program can run a task and serve its pages."""

import re
import subprocess
from pathlib import Path
from urllib.request import ProxyHandler, Request, build_opener

SCRIPT = [{"write": "main.rs", "content": "fn main() {}"}, {"say": "**Written**."}]


def check_a_run_and_its_pages(server):
    """The first page, one with Markdown, a highlighted diff, and the files that they load."""

    def fetch(path):
        headers = {"Authorization": f"Bearer {server.home.token.read_text()}", "Accept": "text/html"}
        with build_opener(ProxyHandler({})).open(Request(server.url + path, headers=headers)) as response:
            return response.read().decode()

    repo = Path(server.environ["HOME"], "project")
    subprocess.run(["git", "init", "-q", repo], env=server.environ, check=True)
    server.configure(agents={"a": {"provider": "scripted", "script": SCRIPT}})
    (task,) = server.settled(server.create(title="Shown on a page", directory=repo))
    assert (task["status"], (repo / "main.rs").exists()) == ("completed", True)
    first = fetch("/")
    assert "Shown on a page" in first
    assert "<strong>Written</strong>" in fetch("/issues/MUL-1")
    assert '<span class="k">fn</span>' in fetch("/tasks/T-1/diff/files")
    assets = set(re.findall(r'"(/static/[^"]+)"', first))
    assert assets
    assert all(map(fetch, assets))
