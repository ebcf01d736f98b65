"""The agents, places, projects and autopilots of a run."""

import shlex
import sys

from tests.github.mock_api import HOST, REPOSITORY
from tests.torture.environment import STAND_INS

AGENTS = ("a", "b", "c")  # of the triggers
AUTHORS = ("confined", "resuming", "limited")  # in the projects
FALLBACKS = {"spare": "limited"}  # each with the agent that it stands in for
SUITE = """project = "measured"
test = "bash -e {files}"
test_files = ["test_*.sh"]
cases = [{ solution = "main" }]
"""
LIMITS = {
    "heartbeat": "200ms",
    "kill_grace": "100ms",
    "retry_delay": "300ms",
    "idle_watchdog": "2s",
    "dev_idle_timeout": "3s",
    "wake_grace": 0,  # so that each network failure spends an attempt, and the ceiling is exact
    "max_autopilot_failures": 1000,
    "max_watch_follow_ups": 1000,
}


def write_config(torture_env, seed):
    """Writes the configuration, and gives the places that an issue outside the projects can have."""
    shared, watched = torture_env.places / "shared", torture_env.places / "watched"
    (shared / "inner" / "deep").mkdir(parents=True)
    (torture_env.places / "link").symlink_to(shared / "inner")
    (watched / "specs").mkdir(parents=True)
    repository, nested = torture_env.repository("repository"), torture_env.repository("shared/nested")
    bare = {"assignee": "a", "mode": "run_only"}
    torture_env.configure(
        runtime=LIMITS,
        agents=_agents({"PLACES": str(torture_env.places), "SEED": str(seed)}),
        squads={"team": {"leader": "c", "members": {"b": "Helps"}}},
        projects={
            "watched": {"path": str(watched)},
            "deep": {"path": str(shared / "inner" / "deep")},
            "nested": {"path": str(nested), "check": [str(STAND_INS / "check.sh")]},
            "measured": {"path": str(_measured_project(torture_env))},
            **_reviewed_projects(torture_env),
        },
        autopilots={
            "cron": {**bare, "prompt": "mark-tick", "cron": "* * * * *", "project": "deep"},
            "hook": {**bare, "prompt": "Delivered.", "webhook": True, "when": "sleep 0.05"},
            "watch": {
                "assignee": "b",
                "prompt": "Changed.",
                "project": "watched",
                "watch": "specs/*.md",
                "debounce": "100ms",
            },
        },
        inbox={"notify": "sleep 0.05"},
    )
    in_place = (shared, shared / "inner", torture_env.places / "link", nested, repository, repository / "src", watched)
    worktrees = [{"directory": str(path), "mode": "worktree"} for path in (repository, nested)]
    return [*({"directory": str(path)} for path in in_place), *worktrees, {}, {}]


def _agents(env):
    def plain(script, **more):
        return {"provider": "command", "command": [str(STAND_INS / script)], "env": env, **more}

    def resuming(script, **more):
        return {"provider": "claude", "executable": str(STAND_INS / script), "permissions": "full", "env": env, **more}

    return {
        "a": plain("tool.sh"),
        "b": plain("tool.sh", permissions="workspace"),
        "c": resuming("tool.sh"),
        "confined": plain("author_tool.sh", permissions="workspace"),
        "resuming": resuming("author_tool.sh"),
        "limited": resuming("author_tool.sh", account="small", fallback=["spare"]),
        "spare": resuming("author_tool.sh"),
        "solver": plain("case_tool.sh", permissions="workspace"),
        "idler": resuming("case_tool.sh"),
        "reviewer": plain("reviewer_tool.sh"),
    }


def _reviewed_projects(torture_env):
    """The work of `merged` lands by itself, and that of `pushed` goes into pull requests."""
    merged, pushed = torture_env.repository("merged"), torture_env.repository("pushed")
    torture_env.sh(f"git remote add origin git@{HOST}:{REPOSITORY}.git", pushed)
    torture_env.sh(f"git push -q {torture_env.github.bare()} main", pushed)
    both = {"mode": "worktree", "check": [str(STAND_INS / "check.sh")], "reviewer": "reviewer"}
    both["dev"] = [str(STAND_INS / "dev.sh"), sys.executable]
    return {
        "merged": {"path": str(merged), "auto_merge": True, **both},
        "pushed": {"path": str(pushed), "auto_push": True, **both},
    }


def _measured_project(torture_env):
    """Its last commit is the one case of a suite."""
    path, report = torture_env.repository("measured"), shlex.quote(str(STAND_INS / "report.sh"))
    test = f'source {report}\nread -r who folder <answer.txt\nreport grading "$folder"\n[[ $who == solver ]] || exit\n'
    (path / "test_answer.sh").write_text(test)
    (path / "answer.txt").write_text("solver nowhere\n")
    torture_env.sh("git add -A && git commit -qm 'Give the answer'", path)
    (torture_env.places / "suite.toml").write_text(SUITE)
    return path
