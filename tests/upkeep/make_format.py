"""`python -m tests.upkeep.make_format` writes schema.sql, and stores this version's database and its export.

The real engine fills every table, and it is copied in mid-work, as a crash would leave it. Once a version is released,
its pair of files and its migrations never change.
"""

import os
import shutil
import sqlite3
import subprocess
import tempfile
from contextlib import closing
from pathlib import Path
from urllib.request import ProxyHandler, Request, build_opener

from multica_local import __version__
from multica_local.config.home import Home
from multica_local.store import database_file, migrations
from tests.github.stand_in import GH
from tests.support.puppets import Puppets
from tests.support.servers import ServerInProcess

FORMATS = Path(__file__).with_name("formats")
CONFINED = {"provider": "command", "command": ["echo", "Confined."], "permissions": "workspace"}
GIT = "git init -qb main && echo Old > spec.md && git add -A && git commit -qm Start"


def set_up(folder, puppets):
    for name in ("user", "repo", "watched", "bin"):
        (folder / name).mkdir()
    (folder / "user/.gitconfig").write_text("[user]\nname = Ada\nemail = ada@example.com\n")
    (folder / "watched/spec.md").write_text("Old")
    (folder / "bin/gh").write_text(GH)
    (folder / "bin/gh").chmod(0o755)
    environ = {
        "HOME": str(folder / "user"),
        "PATH": f"{folder}/bin:{os.defpath}",
        "TZ": "UTC",
        "GH_HOST": "github.example",
    }
    server = ServerInProcess(folder / "home", environ)
    subprocess.run(GIT, shell=True, cwd=folder / "repo", env=server.environ, check=True)
    pilot = {"assignee": "a", "prompt": "Do the rounds."}
    server.configure(
        agents={
            "a": puppets.agent(),
            "b": puppets.agent(
                on_limit="fail",
            ),
            "c": CONFINED,
        },
        server={"hosts": ["phone.test"]},
        squads={"team": {"leader": "a", "members": {"b": "Reviews"}}},
        projects={"p": {"path": str(folder / "repo"), "check": "true"}, "w": {"path": str(folder / "watched")}},
        autopilots={
            "nightly": pilot | {"cron": "0 3 29 2 *", "mode": "run_only"},
            "specs": pilot | {"project": "w", "watch": ["*.md"], "webhook": True},
            "guarded": pilot | {"when": "sleep 600", "mode": "run_only", "webhook": True},
        },
    )
    return server.up()


def work(server, puppets):
    def finish(run, answer="Done."):
        run.complete(answer, usage={"input_tokens": 12, "output_tokens": 3}, total_cost_usd=0.01)
        server.ended(run.task)

    first = server.create(title="Fix the café's till", description="It **rounds** wrongly.", project="p")
    run = puppets.next()
    run.say("Looking.")
    run.open_call()
    (run.cwd / "spec.md").write_text("New")
    run.close_call()
    finish(run)
    server.post(f"issues/{first}/review", comments=[{"path": "spec.md", "line": 1, "text": "Thank you, 谢谢 🙂"}])
    finish(puppets.next(), "You are welcome.")

    server.create("team", title="In a worktree", project="p", mode="worktree", priority="high", labels=["Bug"])
    run = puppets.next()
    (run.cwd / "notes.md").write_text("Notes")
    (run.cwd / ".mcp.json").write_text("{}")
    finish(run)
    server.post("issues/MUL-2/viewed", files=[server.get("issues/MUL-2/diff")["files"][0]["change_id"]])
    server.create(title="Merged", project="p", mode="worktree")
    run = puppets.next()
    (run.cwd / "merged.md").write_text("Merged")
    finish(run)
    subprocess.run(
        "git commit -qam New", shell=True, cwd=server.get("issues/MUL-3")["directory"], env=server.environ, check=True
    )
    server.post("issues/MUL-3/merge")
    server.until(lambda: len(server.get("worktrees")) == 1)
    suite = Path(server.environ["HOME"], "suite.toml")
    suite.write_text('project = "p"\ntest = "sh {files}"\ntest_files = ["*.md"]\n[[cases]]\nsolution = "HEAD"\n')
    server.post("evals", suite=str(suite), agents=["c"])
    server.until(lambda: server.get("evals/1/progress")["state"] == "finished")
    server.post(f"chats/{server.post('chats', agent='b')['id']}/messages", content="Hello?")
    finish(puppets.next(), "Hello.")
    for name in ("nightly", "specs"):
        server.post(f"autopilots/{name}/trigger")
        finish(puppets.next())
    server.until(lambda: server.get("autopilots/specs")["watching"])

    server.settled(server.create("c", title="In the sandbox"))

    server.create(title="With a reviewer", reviewer="a")
    finish(puppets.next())
    run = puppets.next()
    server.call("POST", f"issues/{run.issue}/verdict", {"verdict": "approve"}, run.token)
    finish(run)

    server.create(None, "With candidates", candidates=["a", "a"], start=False)
    server.create(title="With a question", attachments=[server.upload("log.txt", b"Logged")])
    run = puppets.next()
    server.call("POST", f"issues/{run.issue}/ask", {"question": "Which?", "options": ["This", "That"]}, run.token)
    finish(run)

    link = server.post("sign-in-links", qr=True)["url"].replace("https://phone.test", server.url)
    build_opener(ProxyHandler({})).open(
        Request(link, headers={"Host": "phone.test", "X-Forwarded-Proto": "https"})
    ).close()

    address = "https://github.example/o/r/issues/12"
    (imported,) = server.post("issues/import", text=address, project="p", status="backlog")
    server.update(imported["id"], mode="worktree", assignee="a", status="todo")
    run = puppets.next()
    (run.cwd / "pushed.md").write_text("Pushed")
    finish(run)
    remote = "git init -q --bare ../remote && git remote add origin ../remote"
    subprocess.run(remote, shell=True, cwd=imported["directory"], env=server.environ, check=True)
    server.post(f"issues/{imported['id']}/pr", include_unpushed=True)

    busy = server.create(title="Still running")
    puppets.next().say("Halfway.")
    server.until(lambda: server.messages(server.tasks(busy)[0]["id"]))
    server.create(title="A later part", parent=first, after=[busy])
    server.create(title="Much later", start_at="2099-01-01T00:00:00Z")
    limited = server.create("b", title="Over the limit")
    run = puppets.next().begin()
    window = {"five_hour": {"utilization": 1, "resetsAt": 4_000_000_000}}
    run.emit(type="rate_limit_event", rate_limit_info={"status": "allowed", "unifiedWindows": window})
    run.fail("You've hit your usage limit. Try again in 2 hours.")
    server.ended(server.tasks(limited)[0]["id"])
    server.post("tasks/T-2/takeover")
    server.call("POST", server.get("autopilots/guarded")["webhook_url"].removeprefix(server.url), {})


def exported(server, home):
    return server.cli("export", "--transcripts", "--home", home.root).stdout.replace(str(home.root), "HOME")


def migrated_schema():
    """The SQL that makes what every migration makes of an empty database."""
    with closing(sqlite3.connect(":memory:", isolation_level=None)) as db:
        migrations.apply(db)
        made_by_sqlite = "SELECT name FROM pragma_table_list WHERE type = 'shadow' OR name = 'sqlite_sequence'"
        parts = db.execute(
            f"""SELECT sql FROM sqlite_schema WHERE sql IS NOT NULL AND name NOT IN ({made_by_sqlite})
            ORDER BY type != 'table', tbl_name, type, name"""
        ).fetchall()
        runtime = db.execute("SELECT * FROM runtime").fetchone()
    applied = ",\n".join(f"    ('multica_local', '{name}', datetime())" for name in migrations.NAMES)
    statements = [
        *(sql for (sql,) in parts),
        f"INSERT INTO runtime VALUES {runtime}",
        f"INSERT INTO _sqlite_migrations (migration_set, name, applied_at) VALUES\n{applied}",
    ]
    heading = "-- The present schema. `python -m tests.upkeep.make_format` writes it from the migrations.\n\n"
    return heading + "".join(f"{sql};\n\n" for sql in statements).removesuffix("\n")


def main():
    database_file.SCHEMA.write_text(migrated_schema(), "utf-8")
    with tempfile.TemporaryDirectory(prefix="format-", dir="/tmp") as name, closing(Puppets(Path(name))) as puppets:
        server, copy = set_up(Path(name), puppets), Home(Path(name, "copy"))
        try:
            work(server, puppets)
            copy.root.mkdir()
            with closing(sqlite3.connect(server.home.database)) as db:
                db.execute("VACUUM INTO ?", (str(copy.database),))
        finally:
            server.down()
        FORMATS.mkdir(exist_ok=True)
        shutil.copy(copy.database, FORMATS / f"{__version__}.db")
        (FORMATS / f"{__version__}.json").write_text(exported(server, copy))


if __name__ == "__main__":
    main()
