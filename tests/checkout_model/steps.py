"""Plays a seed's steps, and notes each one that breaks a rule.

| Rule | Holds if |
|---|---|
| lost | Each version of a file that we replaced or removed can be had back in a way that we told, for good |
| unlisted | We changed only the paths that we listed, and nothing else of the index or the refs |
| half done | A write happened wholly or not at all, and the records say which |
| wrong | A restored file is what it was, with its permissions |
| hidden | A run's diff names each file that the run changed, and no other |
| refused | An undo that nothing stands in the way of is carried out |
"""

import os
from contextlib import suppress
from http.client import HTTPException
from pathlib import Path
from typing import NamedTuple

from tests.checkout_model.oracle import History, above, changed, files, is_under, listed_in, scan, version_at


class State(NamedTuple):
    checkout: dict
    elsewhere: dict  # the user's other folders
    index: dict
    refs: dict
    worktrees: dict  # a scan for each issue


class Run(NamedTuple):
    task: str
    before: dict
    after: dict
    listed: set
    left_out: set  # tracked, but not on the disk, as in a sparse checkout


class Worktree(NamedTuple):
    top: Path
    as_made: dict
    base: str


class Steps:
    def __init__(self, world):
        self.world, self.random, self.server = world, world.random, world.server
        self.git, self.top, self.actor, self.told = world.git, world.top, world.actor, world.told
        self.runs, self.undone, self.worktrees, self.open = [], set(), {}, []
        self.tried, self.owed, self.breaches = set(), [], []

    def take_one(self):
        weights = {self.user_works: 3, self.run_in_place: 2, self.run_in_worktree: 2, self.gc: 0.5}
        if self.runs:
            weights |= {self.undo: 1 if self.runs[-1].task in self.tried else 8, self.redo: 2 if self.undone else 0}
        if self.open:
            weights |= {self.merge: 5, self.discard: 1.5, self.close: 0.7}
        [step] = self.random.choices(list(weights), list(weights.values()))
        self._written_while_down = set()
        self.world.counts.update(["steps", step.__name__])
        step()

    def user_works(self):
        if self.open and self.random.random() < 0.5:
            issue = self.random.choice(self.open)
            if self.worktrees[issue].top.is_dir():
                self.actor.act(f"user, in {issue}", self.worktrees[issue].top, self.random.randint(1, 3))
        elif self.random.random() < 0.15:
            words = self.random.choice(["gc -q --prune=now", f"switch -qc side-{len(self.world.lines)}"])
            self.world.log(f"  user: git {words}")
            self.git(self.top, *words.split(), check=False)
        else:
            self.actor.act("user", self.top, self.random.randint(1, 3))

    def run_in_place(self):
        before, within = self.look(), self.random.choice(["", "", "sub/"])
        if not (run := self._launch(before, directory=self.top / within)):
            return
        self.actor.act("run or user", self.top, self.random.randint(1, 6), within)
        after = self.look()
        fault = self._end(run, after)
        diff = self.server.get(f"tasks/{run.task}/diff")
        listed = listed_in(diff["files"])
        named = listed.union(*(listed_in(each["files"]) for each in diff.get("apart", ())))
        folders = [each["path"] for each in diff.get("not_shown", ())]
        folders += [file["path"] for file in diff["files"] if file["submodule"]]
        touched = changed(files(before.checkout), files(after.checkout))
        unnamed = {path for path in touched - named if not is_under(path, folders)}
        unnamed = {path for path in unnamed if path in before.checkout or not self._is_ignored(path)}
        self.world.log(f"  {run.task} lists {sorted(listed)}, {diff.get('not_shown')}, {diff['note']}")
        self.expect("hidden", not unnamed, f"{run.task}'s diff lacks {sorted(unnamed)}, after {fault}")
        # There is no copy of an LFS file, so one that was written again counts as changed.
        extra = {path for path in listed - touched - above(touched) - set(folders) if not path.endswith(".bin")}
        self.expect("hidden", not extra, f"{run.task} did not change {extra}")
        skipped = {path for path, entries in before.index.items() if entries[0][0] in "Ssh"}
        left_out = skipped - files(before.checkout).keys()
        self.runs.append(Run(run.task, before.checkout, after.checkout, listed, left_out))

    def run_in_worktree(self):
        before, within = self.look(), self.random.choice(["", "", "sub/"])
        place = {"directory": self.top / within} if within else {"project": "p"}
        if not (run := self._launch(before, mode="worktree", **place)):
            return
        top = run.cwd.parent if within else run.cwd
        self.worktrees[run.issue] = Worktree(top, scan(top), before.refs["HEAD"])
        self.open.append(run.issue)
        self.actor.act("run", top, self.random.randint(1, 6), within)
        self._end(run, self.look())

    def undo(self):
        self._restore("undo", self.random.choice([self.runs[-1]] * 8 + self.runs))

    def redo(self):
        self._restore("redo", self.random.choice([run for run in self.runs if run.task in self.undone]))

    def merge(self):
        issue, squash = self.random.choice(self.open), self.random.random() < 0.4
        before, worktree = self.look(), self.worktrees[issue]
        status, diff = self.server.request("GET", f"issues/{issue}/diff")
        listed = listed_in(diff["files"]) if status == 200 else set()
        listed |= {new for old, new in self._renames(worktree.base) if old in listed}
        wait = bool(self.world.old_code) or int(issue.partition("-")[2]) % 2 == 1
        if not wait:  # it goes on after a kill, and with no assignee a conflict is only refused
            self.server.update(issue, assignee=None)
        with self.world.fault("merge", lambda: self._work_while_down(before)) as met:
            words = ["issue", "merge", issue, *["--squash"] * squash, *["--no-wait"] * (not wait)]
            body = {"squash": squash} | ({} if wait else {"wait": False})
            answer = self.world.ask(f"issues/{issue}/merge", body, words) and wait
        after, merged = self.look(), self.server.status(issue) == "done"
        moved = changed(before.refs, after.refs) - {"HEAD"}
        self.expect("half done", merged or not (answer or moved), f"{issue} is not done, but {moved} moved")
        self.expect("unlisted", len(moved) <= 1, f"{moved} moved")
        for name in moved:
            dropped = self.git(self.top, "rev-list", f"{after.refs[name]}..{before.refs[name]}")
            self.expect("lost", not dropped, f"{name} lost the commits {dropped.split()}")
        here = before.refs["HEAD"] != after.refs["HEAD"]
        self.compare(before._replace(refs=after.refs), after, listed if here else set(), issue, in_git=True)
        if here:
            landed = self.git(self.top, "diff", "--name-only", "--no-renames", "-z", before.refs["HEAD"], "HEAD")
            landed = set(landed.split("\0")[:-1])
            self.expect("unlisted", landed <= listed, f"{landed - listed} landed")
            status = self.git(self.top, "status", "--porcelain", "--no-renames", "-z", "-uno").split("\0")
            stale = {line[3:] for line in status} & landed - self._written_while_down
            self.expect("half done", not stale, f"{stale} differ from the merged commit, after {met.fault}")
        if merged or self.random.random() < 0.3:
            self.open.remove(issue)
        self.world.counts["merged"] += merged

    def discard(self):
        issue, before = self.random.choice(self.open), self.look()
        with self.world.fault("discard"):
            if self.world.ask(f"issues/{issue}/discard", {}, ["issue", "discard", issue]):
                self.open.remove(issue)
        self.compare(before, self.look(), set(), issue)

    def close(self):
        issue = self.open.pop(self.random.randrange(len(self.open)))
        self.world.log(f"{issue} is closed")
        self.server.update(issue, status=self.random.choice(["done", "cancelled"]))
        self.gc()

    def gc(self):
        before = self.look()
        with self.world.fault("gc"):
            self.world.ask("gc", {"older_than": "0"}, ["gc", "--older-than", "0"])
        self.compare(before, self.look(), set(), *(issue for issue in self.worktrees if issue not in self.open))

    def look(self):
        inside = os.path.relpath(self.top, self.world.place)
        elsewhere = {path: each for path, each in scan(self.world.place).items() if not is_under(path, [inside])}
        worktrees = {issue: scan(worktree.top) for issue, worktree in self.worktrees.items()}
        return State(scan(self.top), elsewhere, self.git.index(self.top), self.git.users_refs(self.top), worktrees)

    def expect(self, rule, holds, breach):
        if not holds:
            self.breaches.append({"rule": rule, "breach": breach})
            self.world.log(f"BROKEN {rule}: {breach}")

    def compare(self, before, after, listed, *issues, in_git=False, redoable=()):
        """Checks what we did to the user's files. Only `listed` paths and the worktrees of `issues` may change."""
        touched = changed(before.checkout, after.checkout)
        strays = changed(files(before.checkout), files(after.checkout)) - listed
        strays |= {path for path in touched - above(listed) if not is_under(path, listed)}
        strays |= {f"../{path}" for path in changed(before.elsewhere, after.elsewhere)}
        strays |= {f"index: {path}" for path in changed(before.index, after.index) - (listed if in_git else set())}
        strays |= changed(before.refs, after.refs)
        for issue in before.worktrees.keys() - issues:
            strays |= {f"{issue}: {path}" for path in changed(before.worktrees[issue], after.worktrees[issue])}
        self.expect("unlisted", not strays, f"{sorted(strays)} changed")
        lock = self.top / self.git(self.top, "rev-parse", "--git-path", "index.lock").strip()
        self.expect("half done", not lock.exists(), "index.lock was left")

        replaced = {path: each for path, each in files(before.checkout).items() if path in touched}
        self.owed += [(path, each, in_git) for path, each in replaced.items() if (path, each) not in redoable]
        for issue in issues:
            written = files(before.worktrees[issue]).items() - self.worktrees[issue].as_made.items()
            gone = [(path, each) for path, each in sorted(written) if after.worktrees[issue].get(path) != each]
            as_made = {path: each.content for path, each in self.worktrees[issue].as_made.items()}
            self.owed += [(path, each, True) for path, each in gone if each.content != as_made.get(path)]
        history = History(self.git, self.top, self.told) if any(in_git for *_, in_git in self.owed) else None
        for path, version, in_git in list(self.owed):
            if not (self.told.kept(path, version) or (in_git and history.holds(path, version))):
                self.expect("lost", False, f"{path} {version} is nowhere that the user was told of")
                self.owed.remove((path, version, in_git))

    def _restore(self, action, run):
        path, before = f"tasks/{run.task}/{action}", self.look()
        start, goal = (run.after, run.before) if action == "undo" else (run.before, run.after)
        named = self.random.sample(sorted(run.listed), self.random.randint(0, len(run.listed)))
        body = {"paths": named} if named and self.random.random() < 0.35 else {}
        if self.world.old_code:  # it has no paths and no plan, and its only way back is the opposite command
            body, plan, listed, redoable = {}, {}, run.listed, start.items()
        else:
            plan = self.server.request("POST", path, {**body, "dry_run": True})[1]
            listed, redoable = set(plan.get("restored", ())), ()
        self.world.log(
            f"  plan: {[(each['path'], each['reason'] or each['action']) for each in plan.get('files', ())]}"
        )
        was_undone = self._undo_state(run)
        self.tried.add(run.task)
        words = ["task", action, run.task]
        with self.world.fault(action, lambda: self._work_while_down(before)) as met:
            answer = self.world.ask(path, body, words + [f"--path={each}" for each in body.get("paths", ())])
        after, recorded = self.look(), self._undo_state(run) != was_undone
        self.compare(before, after, listed, redoable=redoable)

        if before.checkout == run.after and run.listed and run.task not in self.undone and not met.fault:
            self.expect("refused", answer, f"{run.task} was not undone")
        if not (answer or recorded):
            touched = changed(before.checkout, after.checkout)
            self.expect("half done", not touched, f"the {action} did not happen, but {touched} changed")
            return
        self.expect("half done", recorded or not listed, f"the {action} of {run.task} is not recorded")
        self.world.counts[f"{action}ne"] += recorded
        self.undone |= {run.task} if recorded else set()
        for each in set(answer["restored"] if answer else listed) - self._written_while_down:
            now, wanted = files(after.checkout).get(each), files(goal).get(each)
            if action == "undo" and now and each in run.left_out:  # it goes back to what git has
                self.expect("wrong", History(self.git, self.top, self.told).holds(each, now), f"{each} is {now}")
                continue
            if now and wanted and before.checkout.get(each) != start.get(each):  # the user has set its permissions
                now = now._replace(mode=wanted.mode)
            if now and wanted and start.get(each) and start[each].content == wanted.content:  # or its content
                now = now._replace(content=wanted.content)
            self.expect("lost", now or not wanted, f"{each} was there before, and the {action} removed it")
            self.expect("wrong", now == wanted, f"{each} is {now}, and not {wanted}")
        if action == "undo":
            folders = {each for each, version in run.before.items() if version.kind == "folder"}
            removed = folders & before.checkout.keys() - after.checkout.keys()
            self.expect("lost", not removed - listed, f"the folders {removed} were there before the run")

    def _undo_state(self, run):
        diff = self.server.get(f"tasks/{run.task}/diff")
        notes = [content for _, content in self.server.comments(self.server.task(run.task)["issue_id"])]
        return (
            self.server.task(run.task)["undone"],
            [file.get("undone") for file in diff["files"]],
            sum(run.task in note for note in notes),
        )

    def _work_while_down(self, before):
        """Has the user save some files between a crash and the next start. Those then count as the state before."""
        present = files(scan(self.top))
        plain = [path for path, each in present.items() if each.kind == "file" and path in before.checkout]
        plain = [path for path in plain if before.checkout[path].kind == "file" and not path.startswith(".git")]
        busy = [path for path in plain if present[path] != before.checkout[path]] or plain
        for path in self.random.sample(busy, min(len(busy), self.random.choice([0, 0, 1, 2]))):
            self.world.log(f"  user, before the next start: save {path}")
            (self.top / path).unlink()
            self.actor.write(self.top / path)
            before.checkout[path] = version_at(self.top / path)
            self._written_while_down |= {path}

    def _launch(self, before, **fields):
        """Gives the tool of a new issue, unless its run is refused."""
        self.world.issues.append(issue := self.server.create(**fields))
        self.world.log(f"{issue} runs with {fields}")
        self.server.until(lambda: {"running", "failed"} & set(self.server.statuses(issue)))
        [task] = self.server.tasks(issue)
        if task["status"] == "failed":
            self.world.log(f"  refused: {task['error']}")
            self.world.counts["refused runs"] += 1
        self.compare(before, self.look(), set())
        return self.world.puppets.next(issue) if task["status"] == "running" else None

    def _end(self, run, before):
        with self.world.fault("run") as met, suppress(ConnectionError, HTTPException):
            run.complete()
            self.server.ended(run.task)
        self.server.ended(run.task)
        self.compare(before, self.look(), set())
        return met.fault

    def _is_ignored(self, path):
        return bool(self.git(self.top, "ls-files", "--others", "--ignored", "--exclude-standard", "--", path))

    def _renames(self, base):
        """Lists the renames that the user has committed since, which a merge follows."""
        words = self.git(self.top, "diff", "-M", "--diff-filter=R", "--name-status", "-z", base, "HEAD").split("\0")
        return zip(words[1::3], words[2::3], strict=True)
