"""Each item's links, and the recipes of examples/notify, with stand-ins for the programs that show or send."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

from tests.support.programs import program

RECIPES = Path(__file__).parents[2] / "examples/notify"
TITLE = """-u $(touch made) `touch made` <b>&"'"""
RECORD = "import json, os, sys; print(json.dumps([sys.argv[1:], sys.stdin.read(), os.environ.get('TOAST')]))"


def test_an_item_links_to_its_page_here_and_through_the_proxy(server):
    failing = {"a": {"provider": "command", "command": ["sh", "-c", "exit 1"]}}
    pilots = {"é": {"assignee": "a", "prompt": "Go.", "mode": "run_only", "webhook": True}}
    server.configure(agents=failing, autopilots=pilots)
    server.settled(server.create())
    (item,) = server.get("inbox")["items"]
    assert item["url"] == item["local_url"] == f"{server.url}/issues/MUL-1"
    server.configure(agents=failing, autopilots=pilots, server={"hosts": ["a.test:8443", "b.test"]})
    server.post(server.get("autopilots/%C3%A9")["webhook_url"].removeprefix(server.url))
    item = server.until(lambda: server.get("inbox")["items"][:-1])[0]
    assert (item["url"], item["local_url"]) == tuple(
        f"{at}/autopilots/%C3%A9" for at in ("https://a.test:8443", server.url)
    )


@pytest.mark.skipif(not shutil.which("jq"), reason="It needs `apt-get install jq`.")
def test_each_recipe_passes_on_the_link_and_keeps_words_as_text(server, tmp_path):
    server.configure(
        agents={"a": {"provider": "command", "command": ["sh", "-c", 'printf %s "$0"', TITLE]}},
        server={"hosts": ["a.test"]},
    )
    server.settled(server.create(title=TITLE))
    (item,) = server.get("inbox")["items"]
    (folder := tmp_path / "stand-ins").mkdir()
    for name in ("curl", "notify-send", "terminal-notifier", "powershell.exe"):
        program(folder / name, f'exec "{sys.executable}" -c "{RECORD}" "$@"')

    def run(name):
        variables = {"PATH": f"{folder}:{os.environ['PATH']}", "NTFY_TOPIC": "topic"}
        argv = [RECIPES / name]
        return json.loads(subprocess.check_output(argv, input=json.dumps(item), text=True, env=variables, cwd=folder))

    phone, linux, macos, windows = map(run, ("ntfy", "linux", "macos", "wsl"))
    title, body, here = item["title"], item["body"], item["local_url"]
    assert TITLE in title and TITLE in body
    assert json.loads(phone[1]) == {
        "topic": "topic",
        "title": title,
        "message": body,
        "click": "https://a.test/issues/MUL-1",
    }
    assert (linux[0][:2], ElementTree.fromstring(f"<p>{linux[0][2]}</p>").text) == (["--", title], f"{body}\n{here}")
    assert (macos[0][-2:], macos[1]) == (["-open", here], f"{title}\n{body}\n")
    toast = ElementTree.fromstring(windows[2])
    assert (toast.get("launch"), [each.text for each in toast.iter("text")]) == (here, [title, body])
    assert not (folder / "made").exists()
