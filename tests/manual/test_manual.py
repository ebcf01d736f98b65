"""The commands of the tutorial and the how-tos work, and print what the pages say. Scripts play the AI tools."""

import json
import shlex
import shutil
import sys
import tomllib
from contextlib import closing

import pytest

from tests.api.test_sign_ins import follow
from tests.github.mock_api import HOST, REPOSITORY, MockGitHub
from tests.manual.reader import DOCS, Reader, steps
from tests.packaging.artifacts import BINARY, built
from tests.support.programs import program
from tests.support.servers import CLI, ServerInProcess

PAGES = {page.stem: page.read_text() for page in (DOCS / "tutorial.md", *DOCS.glob("how-to/*.md"))}
RUN_THE_PACKAGE = f'exec {shlex.join(CLI)} "$@"'
# In place of npm. Its `ci` and `test` hold only where `copy` and `setup` have done their work.
NPM = f"""case "$*" in
ci) test -f .env && mkdir -p node_modules ;;
test | "run test" | "run lint") test -d node_modules ;;
"run dev"*) exec {shlex.quote(sys.executable)} -m http.server --bind 127.0.0.1 "$PORT" ;;
*) exit 1 ;;
esac"""
SHOP = {
    "package.json": json.dumps({"scripts": {"test": "vitest run", "dev": "vite"}, "dependencies": {"vite": "7"}}),
    "package-lock.json": "{}",
    ".gitignore": "node_modules\n.env\n",
    ".env": "PAYMENTS=test\n",
}
DONE = {"say": "Done."}
ADD_A_FILE = [{"run": "echo 1 >$MULTICA_TASK_ID.js"}, DONE]


@pytest.fixture
def reader(tmp_path, environ):
    """Somebody who has git, and has not installed anything of ours."""
    (tmp_path / "bin/install").symlink_to(shutil.which("install"))
    (tmp_path / "user/.gitconfig").write_text("[user]\nname = Ada\nemail = ada@example.com\n")
    server = ServerInProcess(tmp_path / "user/.multica-local", environ)
    environ["BROWSER"] = "true"
    with closing(Reader(server, tmp_path / "printed")) as reader:
        yield reader


@pytest.fixture
def shop(reader, tmp_path):
    """Installs us, and gives the reader a repository. The result configures the agents and, if wanted, the project."""
    program(tmp_path / "bin/multica-local", RUN_THE_PACKAGE)
    program(tmp_path / "bin/npm", NPM)
    (path := reader.home / "code/shop").mkdir(parents=True)
    for name, content in SHOP.items():
        (path / name).write_text(content)
    reader.type(f"(cd '{path}' && git init -b main && git add . && git commit -m Start)")

    def configure(script=ADD_A_FILE, project=True):
        agents = {name: {"provider": "scripted", "account": name, "script": script} for name in ("claude", "codex")}
        settings = {"path": str(path), "mode": "worktree", "copy": [".env"], "setup": "npm ci", "check": "npm test"}
        reader.server.configure(agents=agents, projects={"shop": settings} if project else {})

    return configure


def start(reader, *titles):
    """Starts the server, and has the agent work on an issue for each title."""
    reader.type("multica-local up --detach")
    for title in titles:
        reader.server.create("claude", title, project="shop")
    reader.wait_for_the_agents()


@pytest.mark.parametrize("kind", ["package", "binary"])
def test_tutorial(reader, kind):
    download = reader.home / BINARY.name
    shutil.copy(built(BINARY), download) if kind == "binary" else program(download, RUN_THE_PACKAGE)
    reader.follow(PAGES["tutorial"])
    assert reader.type("sh total.sh 5 && git status --porcelain && git rev-list --count main") == "5\n2\n"


def test_set_up_a_project(reader, shop):
    shop(project=False)
    reader.follow(PAGES["set-up-a-project"])
    assert reader.server.get("issues/MUL-1/dev")["status"] == "running"


def test_queue_a_night(reader, shop):
    shop()
    start(reader)
    reader.follow(PAGES["queue-a-night"])
    assert [reader.server.status(f"MUL-{number}") for number in (1, 2, 3, 4)] == ["in_review"] * 4
    assert "SAVE10" in reader.server.get("issues/MUL-1")["description"]


def test_review_and_merge(reader, shop):
    first = "case $PWD in */MUL-1) echo 'CODES[code]' >discount.js; touch notes.txt ;; *) touch $MULTICA_TASK_ID; esac"
    shop([[{"run": first}, DONE], [{"write": "discount.js", "content": "CODES[code.toUpperCase()]\n"}, DONE]])
    start(reader, "Add discount codes", "Round totals to whole cents", "Show the VAT on receipts")
    reader.follow(PAGES["review-and-merge"])
    assert reader.type("ls ~/code/shop").split() == ["discount.js", "package-lock.json", "package.json"]


def test_work_with_github(reader, shop, tmp_path):
    if not shutil.which("gh"):
        pytest.skip("It needs the GitHub CLI.")
    with closing(MockGitHub(tmp_path)) as github:
        github.set_up(reader.server.environ)
        reader.type("export " + shlex.join(f"{name}={value}" for name, value in reader.server.environ.items()))
        reader.type(f"cd code/shop && git remote add origin git@{HOST}:{REPOSITORY}.git && git push -u origin main; cd")
        shop()
        start(reader)
        github.issues[12] = {"title": "Totals are a cent off"}
        reader.before["multica-local issue github"] = lambda: github.check("tests", "failure", ["Expected 7.00"])
        reader.follow(PAGES["work-with-github"].replace("https://github.com", f"http://{HOST}"))
        assert "Closes #12" in github.pulls[1]["body"]
        assert "T-2.js" in reader.type(f"git -C '{github.bare()}' ls-tree {github.head()}")
        github.pulls[1] |= {"state": "closed", "merged": True}
        reader.server.post("issues/MUL-1/github/refresh")
        assert reader.server.status("MUL-1") == "done"


def test_use_a_phone(reader, shop):
    def scan():
        (link,) = [word for word in reader.output.read_text().split() if word.startswith("https://")]
        keys.append(follow(reader.server, link, proxy)[1])
        assert reader.server.request("GET", "issues", token=keys[0], headers=proxy)[0] == 200

    keys, proxy = [], {"Host": "laptop.example.ts.net", "X-Forwarded-Proto": "https"}
    shop()
    start(reader)
    reader.before["multica-local sign-in list"] = scan
    reader.follow(PAGES["use-a-phone"])
    assert reader.server.request("GET", "issues", token=keys[0], headers=proxy)[0] == 401


def test_test_and_measure(reader, shop, tmp_path):
    def script_the_new_agent():
        config = tomllib.loads(reader.server.home.config.read_text())
        config["agents"]["careful"] |= {"provider": "scripted", "script": [{"run": fix}, DONE]}
        reader.server.configure(**config)

    fix = "echo 'total = sum' >shop.py"
    program(tmp_path / "bin/pytest", f'exec {shlex.quote(sys.executable)} -m pytest -p no:cacheprovider "$@"')
    reader.type("export PYTEST_DISABLE_PLUGIN_AUTOLOAD=1; cd code/shop")
    reader.type("echo 'total = max' >shop.py && git add . && git commit -m 'Add a total'")
    reader.type("printf 'import shop\\ndef test_total(): assert shop.total([3, 4]) == 7' >test_shop.py")
    reader.type(f"{fix} && git add . && git commit -m 'Make the total add up the prices' && cd")
    shop()
    start(reader)
    reader.before["multica-local eval run"] = script_the_new_agent
    reader.follow(PAGES["test-and-measure"])
    report = reader.server.cli_json("eval", "report", "shop.toml")
    assert {agent["agent"]: agent["solved"] for agent in report["agents"]} == {"claude": 0, "careful": 1}


def test_find_out_why_a_run_failed(reader, shop):
    shop([[ADD_A_FILE[0], {"fail": "provider_auth_or_access"}], ADD_A_FILE])
    start(reader, "Add discount codes")
    reader.follow(PAGES["find-out-why-a-run-failed"])
    assert reader.server.statuses("MUL-1") == ["failed", "completed", "completed", "completed"]


def test_each_page_is_followed():
    assert [name for name in PAGES if f"test_{name.replace('-', '_')}" not in globals()] == []


def test_only_commands_that_need_an_account_are_untested():
    untested = [text.strip() for page in PAGES.values() for kind, text in steps(page) if kind == "sh untested"]
    assert sorted(untested) == ["multica-local agent create builder --provider claude", "tailscale serve --bg 7717"]


@pytest.mark.parametrize(
    "page",
    [
        "```sh\nmultica-local --no-such-option\necho fine\n```",
        "| To do it | `multica-local no-such-command` |",
        "```sh\necho one two\n```\n\n```text\none\n```",
        "```sh\necho one; echo two\n```\n\n```text\ntwo\none\n```",
    ],
    ids=["option", "table", "output", "order"],
)
def test_a_wrong_page_fails(reader, shop, page):
    with pytest.raises(AssertionError, match=r"failed:|It printed:"):
        reader.follow(page)
