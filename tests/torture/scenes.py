"""Journeys through one feature each, with kills aimed at its moments. A random kill would seldom meet them.

`stage.kill_at(NAME, ...)` leaves the server down. The next step starts it, so no moment passes before it is awaited.
"""

from functools import partial

from tests.torture.environment import DEV_SERVER
from tests.torture.stage import EVALS

SCENES = {}  # each with the moments that it aims at


def scene(*moments):
    def register(play):
        SCENES[play.__name__.replace("_", "-")] = play, moments
        return play

    return register


def _running_task(stage, issue):
    """Its task, once the session of that is stored."""
    stage.wait(lambda: any(task["session_id"] for task in stage.world.tasks(issue)), [issue])
    return stage.world.tasks(issue)[-1]["id"]


@scene("a steer is taken, with no receipt yet")
def steer_taken(stage, owner, rng):
    issue = owner.create("listens", assignee="resuming")
    task = _running_task(stage, issue)
    steer = partial(owner.steer, task, stop=rng.random() < 0.3)
    stage.kill_at("a steer is taken, with no receipt yet", [issue], steer, what="steered", issue=issue)
    stage.settle([issue])


@scene("a steer waits unread")
def steer_unread(stage, owner, rng):
    issue = owner.create("deaf", assignee="resuming")
    owner.steer(_running_task(stage, issue))
    stage.kill_if("a steer waits unread", [issue], lambda: stage.world.statuses(issue) == ["running"])
    stage.settle([issue])


@scene("a run has just asked", "an answer is being read")
def question(stage, owner, rng):
    issue = owner.create("asks", assignee=rng.choice(["confined", "resuming"]))
    stage.kill_at("a run has just asked", [issue], what="asked", issue=issue)
    stage.kill_at("an answer is being read", [issue], lambda: owner.answer(issue), what="heard", issue=issue)
    stage.settle([issue])


@scene("a fallback is at work")
def fallback(stage, owner, rng):
    issue = owner.create("limited", assignee="limited")
    stage.kill_at("a fallback is at work", [issue], what="working", agent="spare", issue=issue)
    stage.settle([issue])


@scene("a confined run is at work")
def confined(stage, owner, rng):
    issue = owner.create(assignee="confined")
    stage.kill_at("a confined run is at work", [issue], what="working", text="confined", issue=issue)
    stage.settle([issue])


@scene("a reviewer has just refused", "a reviewer has just approved")
def review(stage, owner, rng):
    issue = owner.create("bad", assignee="resuming")
    stage.kill_at("a reviewer has just refused", [issue], what="request_changes", issue=issue)
    stage.kill_at("a reviewer has just approved", [issue], what="approve", issue=issue)
    stage.settle([issue])


@scene("candidates are at work", "a candidate has just been picked")
def candidates(stage, owner, rng):
    issue = owner.create(candidates=(agents := ["confined", "resuming"]))
    stage.kill_at("candidates are at work", [issue], what="working", issue=issue)
    stage.settle([issue])
    owner.pick(issue, rng.choice(agents))
    stage.kill_if("a candidate has just been picked", [issue], lambda: True)
    stage.settle([issue])


@scene("the merge queue checks", "the checkout's index is locked")
def merge_queue(stage, owner, rng):
    issues = owner.create_clash("resuming")
    stage.kill_at("the merge queue checks", issues, what="checking a merge")
    stage.kill_if("the checkout's index is locked", issues, stage.index_lock.exists)
    stage.settle(issues)


@scene("a dev server runs")
def dev_server(stage, owner, rng):
    issue = owner.create(project="pushed", assignee="confined")
    stage.settle([issue])
    owner.start_dev(issue)
    stage.kill_if("a dev server runs", [issue], lambda: stage.world.processes_of(DEV_SERVER))
    stage.up()
    word = f"{DEV_SERVER}:{owner.start_dev(issue)['port']}"
    owner.stop_dev(issue)
    stage.note_left("after its stop", stage.world.processes_of(word))


@scene("a branch has just been pushed", "a pull request has just been opened")
def opening(stage, owner, rng):
    stage.send_github_comments()
    owner.merge_on_github()
    issue = owner.create(project="pushed", assignee="resuming")
    stage.settle([issue])
    open_it = partial(owner.open_pull_request, issue)
    stage.kill_at("a branch has just been pushed", [issue], open_it, what="pushed")
    stage.kill_at("a pull request has just been opened", [issue], open_it, what="pull request")
    stage.up()
    open_it()


@scene("a poll reads the comments", "a fix has just been pushed")
def following(stage, owner, rng):
    if not owner.followed:
        opening(stage, owner, rng)
    issues = [owner.followed]
    owner.comment_on_github()
    stage.kill_at("a poll reads the comments", issues, owner.refresh, what="comments read")
    stage.send_github_comments()
    stage.settle(issues)
    stage.kill_at("a fix has just been pushed", issues, owner.refresh, what="pushed")
    stage.up()
    owner.refresh()


@scene("a case is being solved", "a case is being graded")
def evals(stage, owner, rng):
    stage.settle([EVALS])
    suite = owner.run_eval()
    stage.kill_at("a case is being solved", [EVALS], what="solving a case")
    stage.kill_at("a case is being graded", [EVALS], what="grading")
    stage.settle([EVALS])
    progress = stage.world.get(f"evals/{suite}/progress")
    stage.went_well = bool(progress["solved"] and progress["failed"])
