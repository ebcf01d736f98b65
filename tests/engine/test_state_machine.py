"""Any sequence of operations keeps the invariants. The engine commits and claims for real; the test plays the runs.

For a longer search, set MULTICA_TEST_EXAMPLES.
"""

import os
from collections import Counter
from datetime import UTC, datetime
from itertools import combinations, pairwise

from hypothesis import HealthCheck, Phase, note, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from multica_local.model.enums import TRANSITIONS, FiringSource, IssueStatus, Mode, Priority
from multica_local.model.errors import Problem
from multica_local.model.events import TaskMoved
from multica_local.model.reasons import SESSION_BREAKING, Reason
from multica_local.model.records import Outcome
from multica_local.model.workspaces import Worktree
from multica_local.runtime.run import prompt_input
from multica_local.store import comments as thread
from multica_local.store import dependencies, tasks
from multica_local.work import (
    autopilots,
    chats,
    comments,
    heartbeat,
    issue_creation,
    issue_deletion,
    issue_updates,
    person_reviews,
    plans,
    questions,
    retries,
    run_records,
    worktree_records,
)
from multica_local.work.requests import IssueChange, NewChat, NewComment, NewIssue, NewQuestion, NewReview
from multica_local.work.waiting_reasons import waiting_cause
from multica_local.work.workspaces import chosen
from tests.support.naive_rules import CLOSED, DORMANT, LEAD_OF, RANKS, SLOTS, SLOTS_OF, Rows, overlap
from tests.support.played_engine import PlayedEngine

CHAIN = 5
AGENTS = st.sampled_from([*SLOTS_OF, "s"])
MENTIONS = st.sampled_from(["", "", "a", "b", "s"])
MANAGED, WORKTREE = (None, Mode.IN_PLACE), ("r", Mode.WORKTREE)
PLACES = st.sampled_from(
    [MANAGED, MANAGED, WORKTREE, WORKTREE, ("r/x", Mode.WORKTREE)]
    + [(folder, Mode.IN_PLACE) for folder in ("r", "r/x", "r/y", "r/x/z", "s")]
)
PICK = st.integers(0, 50)
SELDOM_PICK = PICK.map(lambda pick: pick // 3 if pick % 3 == 2 else None)
DELAYS = st.sampled_from([None, None, 60, 5 * 3600])
FAILURES = [Reason.PROVIDER_NETWORK, Reason.TIMEOUT, Reason.RUNTIME_OFFLINE, Reason.CONTEXT_OVERFLOW, Reason.UNKNOWN]


def one_of(rows, pick):
    rows = list(rows)
    return rows[pick % len(rows)]


def has_issues(machine):
    return machine.all_issues


def has_runs(machine):
    return machine.rows.held


def open_worktrees(machine):
    return [each for each in machine.rows.worktrees.values() if each.state == "open"]


class Engine(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.engine = PlayedEngine()
        self.root, self.db = self.engine.root, self.engine.db
        for name in ("r/x/z", "r/y", "r/.git", "s"):
            (self.root / name).mkdir(parents=True)
        (self.root / "r/.git/HEAD").touch()
        rounds = {"assignee": "s", "prompt": "Do the rounds.", "project": "branched"}
        self.config = {
            "runtime": {"max_concurrent_tasks": SLOTS, "max_chain_runs": CHAIN},
            "agents": {name: {"provider": "scripted", "max_concurrent_tasks": n} for name, n in SLOTS_OF.items()},
            "squads": {"s": {"leader": "a", "members": {"b": "Helps"}}},
            "projects": {"branched": {"path": self.path("r"), "mode": "worktree"}},
            "autopilots": {"auto": rounds, "bare": {**rounds, "mode": "run_only"}},
        }
        self.rows = Rows(self.db, 0)
        self.commits = []  # the rows before and after each that is yet to be checked, and what it claimed
        self.named = set()  # each issue and agent that somebody has asked for by name
        self.asked = {}  # issue id: its status when a person last asked for work on it
        self.timed_by_hand = set()  # the issues that were given a start time while closed
        self.launched = {}  # task id: its conversation, and the comments that it was given
        self.last = None  # the id of the issue that was last acted on
        self.outcomes = {}
        self.sessions = {}  # workspace and agent: its latest session, and the directory of that
        self.poisoned = set()
        self.knows = {}  # session id: the comments given to its completed runs
        self.engine.up(self.config, self.on_commit)

    def teardown(self):
        note(str(self.rows))
        self.engine.close()

    def on_commit(self, events):
        claimed = [event.task_id for event in events if isinstance(event, TaskMoved) and event.status == "dispatched"]
        before, self.rows = self.rows, Rows(self.db, self.engine.clock.now())
        self.commits.append((before, self.rows, claimed))

    @property
    def all_issues(self):
        return [issue for issue in self.rows.issues.values() if issue.kind == "issue"]

    def request(self, operation, *args):
        """Gives None if the request is refused."""
        try:
            return self.engine.commit(operation, *args)
        except Problem:
            return None

    def ask(self, issue_id, name=None):
        self.asked[issue_id] = self.rows.issues[issue_id].status
        self.named.add((issue_id, LEAD_OF[name or None]))

    def path(self, folder):
        return folder and str(self.root / folder)

    def time_in(self, delay):
        return delay and datetime.fromtimestamp(self.engine.clock.now() + delay, UTC)

    def id_of(self, pick):
        return one_of(self.all_issues, pick).id if pick is not None and self.all_issues else None

    def subject(self, pick):
        """The issue to act on. It is often the last one again, since most faults take several steps on one issue."""
        if pick % 2 or self.last not in [issue.id for issue in self.all_issues]:
            self.last = self.id_of(pick // 2)
        return self.rows.issues[self.last]

    # What a person does

    @initialize(
        finished=st.lists(st.sampled_from([WORKTREE, WORKTREE, MANAGED]), min_size=1, max_size=2),
        queue=st.lists(st.tuples(AGENTS, PLACES, DELAYS, st.none() | PICK, SELDOM_PICK), min_size=2, max_size=5),
    )
    def start_with_work_in_review_and_a_queue(self, finished, queue):
        for place in finished:
            self.create("a", place, Priority.NONE, None, None, None)
            self.complete(0, "")
        for agent, place, delay, parent, after in queue:
            self.create(agent, place, Priority.NONE, delay, parent, after)

    @rule(
        agent=AGENTS | st.none(),
        place=PLACES,
        priority=st.sampled_from(Priority),
        delay=DELAYS,
        parent=st.none() | PICK,
        after=SELDOM_PICK,
    )
    def create(self, agent, place, priority, delay, parent, after):
        links = {"parent": self.id_of(parent), "after": self.id_of(after)}
        where = {"directory": self.path(place[0]), "mode": place[1]} if place[0] else {}
        self.request(
            issue_creation.create,
            NewIssue(
                title="x",
                description=None,
                assignee=agent,
                priority=priority,
                start_at=self.time_in(delay),
                **links,
                **where,
            ),
        )

    @precondition(has_issues)
    @rule(pick=PICK, status=st.sampled_from(IssueStatus))
    def set_status(self, pick, status):
        self.change(pick, status=status)

    @precondition(has_issues)
    @rule(pick=PICK, assignee=AGENTS | st.none())
    def reassign(self, pick, assignee):
        self.change(pick, assignee=assignee)

    @precondition(has_issues)
    @rule(pick=PICK, delay=DELAYS)
    def set_start_time(self, pick, delay):
        self.change(pick, start_at=self.time_in(delay))

    @precondition(has_issues)
    @rule(pick=PICK, key=st.sampled_from(["after", "after", "parent"]), other=st.none() | PICK | PICK)
    def link(self, pick, key, other):
        self.change(pick, **{key: self.id_of(other)})

    @precondition(has_issues)
    @rule(pick=PICK, data=st.data())
    def update(self, pick, data):
        ids = st.sampled_from([issue.id for issue in self.all_issues])
        fields = {
            "assignee": AGENTS | st.none(),
            "status": st.sampled_from(IssueStatus),
            "priority": st.sampled_from(Priority),
            "place": PLACES,
            "start_at": DELAYS.map(self.time_in),
            "after": st.lists(ids, max_size=2),
            "parent": st.none() | ids,
            "start": st.booleans(),
            "plan": st.booleans(),
        }
        keys = data.draw(st.lists(st.sampled_from(list(fields)), min_size=1, max_size=3, unique=True))
        values = {key: data.draw(fields[key], label=key) for key in keys}
        if place := values.pop("place", None):
            values |= {"directory": self.path(place[0]), "mode": place[1]}
        self.change(pick, **values)

    def change(self, pick, **values):
        """An edit stops no run, and loses no waiting work that its issue still wants."""
        old, before = self.subject(pick), self.rows
        if not (new := self.request(issue_updates.update, old.id, IssueChange(**values))):
            return
        if values.get("start") or (new.assignee != old.assignee and new.status is old.status):
            self.ask(new.id)
        if values.get("start_at") and old.status is new.status:
            self.timed_by_hand.add(new.id)
        assert all(self.rows.tasks[task.id] in self.rows.active for task in before.active if task.dispatched_at)
        capped = {item.issue_id for item in self.rows.inbox if item.kind == "chain_limit"}
        for was in filter(before.has_waiting_work, before.issues.values()):
            issue = self.rows.issues[was.id]
            if issue.assignee and issue.assignee == was.assignee and issue.status not in DORMANT:
                assert self.rows.has_work(issue) or issue.id in capped

    @precondition(has_issues)
    @rule(pick=PICK, mention=MENTIONS)
    def comment(self, pick, mention):
        issue = self.subject(pick)
        kinds = ["question"] if mention else ["question", "plan"]
        askers = {each.agent for each in self.rows.questions if each.issue_id == issue.id and each.kind in kinds}
        agents = askers | {LEAD_OF[mention or (None if askers else issue.assignee)]} - {None}
        held = {LEAD_OF[issue.assignee]} if self.rows.waits_for(issue) else set()
        for name in (mention, *askers):
            self.ask(issue.id, name)
        comment, woken = self.engine.commit(comments.add, issue.id, NewComment(f"@{mention} More."))
        assert sorted(task.agent for task in woken) == sorted(agents - held)
        assert not any(each.issue_id == issue.id and each.agent in agents for each in self.rows.questions)
        assert all(comment.id in tasks.comment_ids(self.db, task.id) for task in woken)
        if agents and issue.status != "backlog":
            assert self.rows.has_work(self.rows.issues[issue.id])

    @precondition(has_issues)
    @rule(pick=PICK)
    def want_a_plan(self, pick):
        self.change(pick, plan=True)

    @precondition(lambda self: self.rows.questions)
    @rule(pick=PICK, approves=st.booleans())
    def answer(self, pick, approves):
        question = one_of(self.rows.questions, pick)
        self.ask(question.issue_id, question.agent)
        if approves and question.kind == "plan":
            self.engine.commit(plans.approve, question.issue_id, question.id)
        else:
            self.engine.commit(questions.answer, question.id, "That one.")
        issue = self.rows.issues[question.issue_id]
        assert question not in self.rows.questions and (issue.status == "backlog" or self.rows.has_work(issue))

    @precondition(has_issues)
    @rule(pick=PICK, operation=st.sampled_from([retries.rerun, retries.rerun, issue_deletion.delete]))
    def rerun_or_delete(self, pick, operation):
        if task := self.request(operation, self.subject(pick).id):
            self.ask(task.issue_id)
            assert task.status == "queued"

    @precondition(lambda self: self.rows.tasks)
    @rule(pick=PICK)
    def cancel_or_retry(self, pick):
        task, before = one_of(self.rows.tasks.values(), pick), self.rows
        if task.completed_at is None:
            assert self.engine.cancel(task.id).status == "cancelled"
            old, new = before.issues[task.issue_id], self.rows.issues[task.issue_id]
            if task.dispatched_at is None and (old.start_at or 0) > self.rows.now:
                assert new.start_at == (old.start_at if self.rows.has_waiting_work(new) else None)
        elif self.request(retries.retry, task.issue_id, task.id):
            self.ask(task.issue_id, task.agent)

    @rule(agent=st.sampled_from(list(SLOTS_OF)), place=PLACES, pick=st.none() | PICK)
    def chat(self, agent, place, pick):
        known = [issue for issue in self.rows.issues.values() if issue.kind == "chat"]
        if known and pick is not None:
            chat = one_of(known, pick)
        else:
            chat = self.engine.commit(chats.create, NewChat(agent, self.path(place[0])))
        assert bool(self.request(chats.send, chat.id, "Hello.")) is not bool(self.rows.paused)

    @rule(name=st.sampled_from(["auto", "auto", "bare"]), by_hand=st.booleans())
    def fire(self, name, by_hand):
        if by_hand:
            self.engine.commit(autopilots.fire_by_hand, name)
        else:
            self.engine.commit(autopilots.offer, name, FiringSource.WEBHOOK)

    @precondition(open_worktrees)
    @rule(pick=PICK, verdict=st.sampled_from(["merge", "discard", "review"]))
    def judge_a_worktree(self, pick, verdict):
        worktree = one_of(open_worktrees(self), pick)
        task = next(task for task in self.rows.tasks.values() if task.workspace_id == worktree.workspace_id)

        self.last = task.issue_id

        def merge(ctx):
            assert worktree_records.idle_open_worktree(ctx, chosen(ctx, task.issue_id, task.id)) == worktree
            worktree_records.merged(ctx, worktree, "Merged.")

        def discard(ctx):
            worktree_records.refuse_if_active(ctx, task.issue_id, worktree.workspace_id)
            worktree_records.discarded(ctx, worktree, "Discarded.")

        if verdict != "review":
            self.request(merge if verdict == "merge" else discard)
        elif posted := self.request(person_reviews.add, task.issue_id, NewReview(summary="Again.", task=task.id)):
            has_assignee = self.rows.issues[task.issue_id].assignee
            self.ask(task.issue_id, posted[1][0].agent if posted[1] and not has_assignee else None)

    @rule(paused=st.sampled_from([True, False, False]))
    def pause(self, paused):
        self.engine.commit(heartbeat.set_paused, paused)

    @rule(seconds=st.sampled_from([5, 60, 3 * 3600]), crashed=st.sampled_from([False, False, True]))
    def pass_time(self, seconds, crashed):
        if crashed:
            self.engine.crash()
        self.engine.advance(seconds)
        if crashed:
            self.engine.up(self.config, self.on_commit)
        self.on_commit([])

    # What a run does

    def running(self, pick):
        """One of the runs, launched if it had not been. It may have been cancelled."""
        task = self.rows.tasks[one_of(self.rows.held, pick).task_id]
        if task.status == "dispatched":
            self.prepare(task)
            self.start(task)
        return self.rows.tasks[task.id]

    def prepare(self, task):
        workspace = self.rows.workspaces[task.workspace_id]
        if workspace.kind == "worktree" and workspace.id not in self.rows.worktrees:
            branch = worktree_records.branch_for(workspace.folder, "x")
            worktree = Worktree(workspace.id, task.issue_id, workspace.folder, self.path("r"), branch, "main", "0", "0")
            self.engine.record(worktree_records.add, worktree)

    def start(self, task):
        ctx, key = self.engine.ctx, (task.workspace_id, task.agent)
        resumed = run_records.session_to_resume(ctx, task, "scripted")
        session = resumed.id if resumed else f"{key} {task.id}"
        assert session.startswith(str(key)) and session not in self.poisoned and not (resumed and task.fresh)
        latest, directory = self.sessions.get(key, (None, None))
        if directory == task.work_dir and latest not in self.poisoned and not (task.fresh or task.parent_task_id):
            assert session == latest
        self.sessions[key] = session, task.work_dir
        briefing = prompt_input.gather(self.db, ctx.config, task, ctx.config.agents[task.agent], resumed)
        given = {comment.id for comment in briefing.comments}
        thread_so_far = (each for each in thread.of_issue(self.db, task.issue_id) if each.id <= task.last_comment_id)
        said = {comment.id for comment in thread_so_far if comment.author != task.agent}
        assert said | set(tasks.comment_ids(self.db, task.id)) <= given | self.knows.get(session, set())
        conversation = run_records.Conversation("scripted", briefing.digest, resumed)
        self.launched[task.id] = conversation, given
        self.engine.record(run_records.start, task.id, resumed, "{}", "[]", "")
        self.engine.record(run_records.save_session, task.id, session, conversation)

    @precondition(has_runs)
    @rule(pick=PICK, agent=AGENTS, in_order=st.booleans(), delay=DELAYS)
    def delegate(self, pick, agent, in_order, delay):
        if (by := self.running(pick)).status == "running":
            after = [sibling.id for sibling in self.rows.children(self.rows.issues[by.issue_id])[-1:] if in_order]
            self.request(
                issue_creation.create,
                NewIssue(title="Part", assignee=agent, after=after, start_at=self.time_in(delay)),
                by,
            )

    @precondition(has_runs)
    @rule(pick=PICK, status=st.sampled_from([None, IssueStatus.BLOCKED, IssueStatus.IN_REVIEW, IssueStatus.CANCELLED]))
    def work(self, pick, status):
        if (by := self.running(pick)).status == "running" and status and by.issue_kind == "issue":
            self.request(issue_updates.update, by.issue_id, IssueChange(status=status), by)

    @precondition(has_runs)
    @rule(pick=PICK, words=st.sampled_from(["Which?", "Why?"]))
    def ask_the_person(self, pick, words):
        if (by := self.running(pick)).status == "running":
            self.last = by.issue_id
            self.request(questions.ask, None, NewQuestion(words), by)

    @precondition(has_runs)
    @rule(pick=PICK, mention=MENTIONS)
    def complete(self, pick, mention):
        self.end(pick, None, mention)

    @precondition(has_runs)
    @rule(pick=PICK, reason=st.none() | st.sampled_from(FAILURES), mention=MENTIONS)
    def end(self, pick, reason, mention):
        task = self.running(pick)
        self.last = task.issue_id
        if task.id not in self.launched:
            self.engine.end(task.id, Outcome(Reason.TIMEOUT))
            return
        conversation, given = self.launched[task.id]
        self.named.add((task.issue_id, LEAD_OF[mention or None]))
        report = run_records.Report(conversation, None, False, [])
        ended = self.engine.end(task.id, Outcome(reason, output=f"@{mention} Done."), report)
        if reason is None and ended.status != "cancelled":
            self.knows.setdefault(ended.session_id, set()).update(given)
        if ended.failure_reason in SESSION_BREAKING:
            self.poisoned.add(ended.session_id)

    # What holds after each commit. A claim is judged by the rows before it, in which its task was still unstarted.

    @invariant()
    def each_commit_is_sound(self):
        for before, rows, claimed in self.commits:
            assert not claimed or claimed == before.next_claims()
            for task in map(rows.tasks.get, claimed):
                assert task.plans == (rows.issues[task.issue_id].plan == "wanted")
            for task in rows.unstarted:
                self.check_it_is_wanted(rows, task, rows.issues[task.issue_id])
                self.check_it_agrees(rows, task, rows.issues[task.issue_id])
            self.check_run_locks(rows)
            self.check_firings(before, rows)
            self.check_only_a_person_changes_workspace(before, rows)
        self.commits.clear()
        self.asked = {each.id: each.status for each in self.all_issues if self.asked.get(each.id) is each.status}
        if not (
            self.rows.questions or any(task.delegator_id for task in self.rows.active)
        ):  # which would wake its leader on the old terms
            self.named &= {(task.issue_id, task.agent) for task in self.rows.active}

    def check_it_is_wanted(self, rows, task, issue):
        assert issue.status not in DORMANT or self.asked.get(issue.id) is issue.status
        if task.agent == LEAD_OF[issue.assignee]:
            assert not rows.waits_for(issue)
        else:
            assert (issue.id, task.agent) in self.named

    def check_it_agrees(self, rows, task, issue):
        assert RANKS[task.rank] == issue.priority
        due = max(rows.start_time(issue), task.retry_at or 0)
        assert task.due_at == due if task.status == "deferred" else due <= rows.now
        workspace, worktree = rows.workspaces[task.workspace_id], rows.worktrees.get(task.workspace_id)
        assert (workspace.issue_id, workspace.directory) == (issue.id, issue.directory)
        assert workspace.kind == (issue.mode.value if issue.directory else "managed")
        assert worktree is None or worktree.state == "open"
        if workspace.kind == "in_place":
            assert task.work_dir == issue.directory
        else:
            below = os.path.relpath(issue.directory, self.path("r")) if issue.directory else ""
            assert task.work_dir == str(self.engine.home.work / workspace.folder / below)

    def check_only_a_person_changes_workspace(self, before, rows):
        if len(rows.held) < len(before.held):  # a run has ended
            assert all(rows.tasks[task.id].workspace_id == task.workspace_id for task in before.unstarted)

    def check_run_locks(self, rows):
        assert len(rows.held) <= SLOTS
        assert all(count <= SLOTS_OF[agent] for agent, count in Counter(hold.agent for hold in rows.held).items())
        directories = [rows.tasks[hold.task_id].work_dir + "/" for hold in rows.held]
        assert not any(overlap(one, other) for one, other in combinations(directories, 2))
        assert {task.id for task in rows.active if task.dispatched_at} <= {hold.task_id for hold in rows.held}
        for group in (rows.held, rows.unstarted):
            assert len({(each.workspace_id, each.agent) for each in group}) == len(group)

    def check_firings(self, before, rows):
        """A firing runs for exactly as long as it has work. What a person asks of its issue later is not its own."""
        running = [firing.autopilot for firing in rows.firings if firing.status == "running"]
        assert len(set(running)) == len(running)
        ended = {firing.id for firing in before.firings if firing.status not in ("waiting", "running")}
        for firing in (each for each in rows.firings if each.id not in ended):
            own = {issue.id: issue for issue in rows.issues.values() if issue.autopilot_run_id == firing.id}
            is_pending = firing.issue_id in own and rows.is_pending(own[firing.issue_id])
            assert (firing.status == "running") == (is_pending or any(task.issue_id in own for task in rows.active))

    # What holds at rest

    @invariant()
    def the_dispatcher_has_missed_nothing(self):
        rows, runs = self.rows, self.engine.dispatcher.runs
        assert rows.next_claims() == []
        assert all(task.due_at > self.engine.clock.now() for task in rows.unstarted if task.status == "deferred")
        assert set(runs) == {hold.task_id for hold in rows.held}
        assert all(run.over == (rows.tasks[key].status == "cancelled") for key, run in runs.items())

    @invariant()
    def tasks_follow_the_table_and_outcomes_stay(self):
        for task in self.rows.tasks.values():
            steps = [status for status, _ in task.steps]
            assert steps[-1] is task.status
            assert all(after in TRANSITIONS[before] for before, after in pairwise(steps))
            assert task.attempt <= 3
            if task.completed_at:
                outcome = task.status, task.failure_reason, task.output, task.completed_at
                assert self.outcomes.setdefault(task.id, outcome) == outcome

    @invariant()
    def no_action_passes_its_cap_and_no_cycle_forms(self):
        by_agents = [task for task in self.rows.tasks.values() if task.trigger not in ("auto_retry", "retry", "rerun")]
        assert max(Counter(task.chain for task in by_agents).values(), default=0) <= CHAIN
        assert not any(dependencies.first_step_of_cycle(self.db, issue.id) for issue in self.all_issues)

    @invariant()
    def nothing_waits_in_silence(self):
        rows, told = self.rows, {item.issue_id for item in self.rows.inbox if item.kind == "dependency_blocked"}
        assert all(
            waiting_cause(self.engine.ctx, task) not in (None, "It is next to start.") for task in rows.unstarted
        )
        for issue in self.all_issues:
            if rows.is_pending(issue):
                assert issue.assignee and rows.waits_for(issue)
                if any(other.status == "cancelled" for other in rows.waits_for(issue)):
                    assert told & {each.id for each in rows.line(issue)}
            if issue.status == "in_progress" and issue.moved_by_run and not rows.has_work(issue):
                is_asking = any(question.issue_id == issue.id for question in rows.questions)
                assert is_asking or any(child.status not in (*CLOSED, "in_review") for child in rows.children(issue))

    @invariant()
    def the_inbox_has_exactly_the_open_questions_and_no_run_has_passed_one(self):
        rows, kinds = self.rows, ("question", "plan", "agent_blocked")
        listed = {item.id for item in rows.inbox if item.kind in kinds and not item.archived}
        assert listed == {question.inbox_id for question in rows.questions}
        for question in rows.questions:
            issue = rows.issues[question.issue_id]
            assert question.kind != "plan" or issue.plan == "wanted"
            if issue.status == "in_review" and question.kind == "question":
                assert question.agent != LEAD_OF[issue.assignee]

    @invariant()
    def a_closed_issue_shows_no_start_to_come(self):
        for issue in self.all_issues:
            if issue.status in CLOSED and (issue.start_at or 0) > self.rows.now:
                assert issue.id in self.timed_by_hand or self.rows.has_waiting_work(issue)

    @invariant()
    def a_review_item_is_there_only_while_it_is_true(self):
        for item in self.rows.inbox:
            if item.kind == "review" and not item.archived:
                status = self.rows.issues[item.issue_id].status
                assert status == "in_review" if item.body.startswith("Ready") else f"still {status}." in item.body

    @invariant()
    def a_failure_is_retried_or_reported(self):
        rows, reported = self.rows, {item.task_id for item in self.rows.inbox}
        for task in rows.tasks.values():
            if task.status == "failed" and task.issue_id in rows.issues and task.id not in reported:
                later = [each for each in rows.tasks.values() if each.id != task.id and each.issue_id == task.issue_id]
                assert any(
                    each.agent == task.agent and (each.id > task.id or each.parent_task_id or each.fresh)
                    for each in later
                )


TestEngine = Engine.TestCase
TestEngine.settings = settings(
    max_examples=int(os.environ.get("MULTICA_TEST_EXAMPLES", 70)),
    stateful_step_count=40,
    derandomize=True,
    database=None,
    deadline=None,
    phases=[Phase.generate],
    suppress_health_check=list(HealthCheck),
)
