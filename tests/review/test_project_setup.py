"""What is proposed for a project, `.worktreeinclude`, and the comment on a worktree that needs a `setup`."""

import json
import shlex
from urllib.parse import urlencode

import pytest

from multica_local.testing.temp_environment import write_files

NOTHING = (None, None, None)


def package(manager=None, **scripts):
    return {"package.json": json.dumps({"scripts": scripts, "dependencies": {"x": "1"}, "packageManager": manager})}


CASES = [
    (
        {**package(test="jest", dev="vite --open"), "package-lock.json": ""},
        ("npm ci", "npm run test", "npm run dev -- --port $PORT"),
    ),
    (
        {**package("pnpm@10", test="vitest", dev="vite & node api"), "pnpm-lock.yaml": "", "yarn.lock": ""},
        ("pnpm install --frozen-lockfile", "CI=true pnpm run test", "pnpm run dev"),
    ),
    (
        {**package(test='echo "None" && exit 1', build="tsc", start="next start"), "yarn.lock": ""},
        ("yarn install --frozen-lockfile", "yarn run build", "yarn run start --port $PORT"),
    ),
    ({**package(), "yarn.lock": "#\n__metadata:\n"}, ("yarn install --immutable", None, None)),
    ({**package(test="bun test"), "bun.lock": ""}, ("bun install --frozen-lockfile", "bun run test", None)),
    (
        {**package(), "package-lock.json": "", ".gitignore": "*-lock.json"},
        ("npm install --no-package-lock", None, None),
    ),
    *(({"package.json": text}, NOTHING) for text in ("{", "[]", '{"scripts": 1}', '{"scripts": {"test": 1}}')),
    ({"uv.lock": 'name = "pytest"'}, ("uv sync --frozen", "uv run --frozen pytest", None)),
    (
        {"poetry.lock": "", "manage.py": ""},
        (
            "POETRY_VIRTUALENVS_IN_PROJECT=true poetry install",
            "poetry run python manage.py test",
            "poetry run python manage.py runserver $PORT",
        ),
    ),
    ({"Gemfile": "", "bin/rails": "", "test/a": ""}, ("bundle install", "bin/rails test", "bin/rails server -p $PORT")),
    ({"Gemfile": "gem 'rspec'", "spec/a": ""}, ("bundle install", "bundle exec rspec", None)),
    ({"go.mod": "", "Makefile": "test:\nserve: x"}, (None, "go test ./...", "make serve")),
    ({"go.mod": "", "Cargo.toml": "[workspace]"}, (None, "cargo test --workspace && go test ./...", None)),
    ({"go.mod": "", "Cargo.toml": "", "Makefile": "lint check: a\ninstall:\ndev := 1"}, (None, "make check", None)),
]


def test_commands_are_proposed_from_a_projects_files(user_repo):
    for number, (files, commands) in enumerate(CASES):
        folder = user_repo.repo / str(number)
        write_files({folder / name: text for name, text in files.items()})
        found = user_repo.server.get(f"project-proposal?{urlencode({'path': folder})}")
        assert (found["setup"], found["check"], found["dev"]) == commands, files


def test_a_proposal_is_saved_only_when_accepted_and_replaces_nothing_given(user_repo):
    server = user_repo.server
    write_files({user_repo.repo / name: text for name, text in CASES[0][0].items()})
    user_repo.sh("echo '.env*' >.gitignore; touch .env sub/.env.local .env.production")
    server.down()  # it needs none

    def create(*words):
        return server.cli_json("project", "create", *words, cwd=user_repo.repo)["settings"]

    accepted = create("one", "--accept", "--check", "mine")
    commands = {"setup": "npm ci", "check": "mine", "dev": "npm run dev -- --port $PORT"}
    assert accepted == {"path": str(user_repo.repo), "copy": [".env", "sub/.env.local"], **commands}
    note = server.cli("project", "create", "two", "--check", "mine", cwd=user_repo.repo).stderr
    assert "setup" not in server.cli_json("project", "get", "two")["settings"]
    assert server.cli_json(*shlex.split(note.partition("multica-local")[2]))["settings"] == accepted


def test_worktreeinclude_brings_ignored_files_to_a_worktree_and_to_a_merges_check(user_repo):
    user_repo.sh(
        "printf '.env\\nlocal/\\n*.log\\n:odd\\n' >.gitignore; git add -A; git commit -qm 2; mkdir local; "
        "printf '# Mine\\n.env\\nlocal/*\\n!local/big\\nloose\\n:odd\\n' >.worktreeinclude; "
        "touch .env sub/.env local/key local/big loose other.log :odd"
    )
    issue = user_repo.in_worktree("echo x >new; git add -Af; git commit -qm All")
    ignored = user_repo.sh("git ls-files --others", user_repo.worktree(issue)).split()
    assert (ignored, [*user_repo.diff(issue)]) == ([".env", ":odd", "local/key", "sub/.env"], ["new"])
    user_repo.project(check="test -e local/key")
    user_repo.sh("git commit -qm 3 --allow-empty; echo B >b; git commit -qam 4")
    assert user_repo.merge(issue)["status"] == "done"
    (user_repo.repo / ".worktreeinclude").write_text(".env\n", "utf-16")  # as PowerShell writes it
    (task,) = user_repo.server.settled(user_repo.create(mode="worktree"))
    assert ".worktreeinclude is not UTF-8" in task["error"]


@pytest.mark.parametrize(
    ("project", "fix"),
    [
        (None, "project create NAME --path '{}' --setup 'npm ci'"),
        ({}, "project update p --setup 'npm ci'"),
        ({"setup": "true"}, None),
        ({"copy": ["node_modules"]}, None),
    ],
)
def test_a_worktree_that_lacks_its_packages_says_so_once(user_repo, project, fix):
    write_files({user_repo.repo / name: text for name, text in CASES[0][0].items()})
    user_repo.sh("git add -A; git commit -qm 2; mkdir node_modules; touch node_modules/x")
    if project is not None:
        user_repo.project(**project)
    issue = user_repo.in_worktree("echo x >new")
    user_repo.server.comment(issue)
    user_repo.play("echo y >new")
    said = [text for _, text in user_repo.server.comments(issue) if "package-lock.json" in text]
    assert [fix.format(user_repo.repo) in text for text in said] == ([True] if fix else [])
