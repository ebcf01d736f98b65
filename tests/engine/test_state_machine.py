"""Any sequence of operations keeps the invariants. Real operations and SQLite; the test plays the runner."""

import tempfile
from collections import Counter
from datetime import UTC, datetime
from itertools import combinations, pairwise
from pathlib import Path

import tomlkit
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from multica_local.clock import Clock
from multica_local.config.home import Home
from multica_local.model.enums import ACTIVE, DORMANT, TRANSITIONS, UNSTARTED, IssueStatus, Priority, TaskStatus
from multica_local.model.errors import Problem
from multica_local.model.locks import conflict
from multica_local.model.reasons import SESSION_BREAKING, Reason
from multica_local.model.records import Issue, Outcome, Task
from multica_local.runtime.recovery import settle
from multica_local.runtime.run import prompt
from multica_local.store import comments as thread
from multica_local.store import dependencies, run_locks, runtime, tasks
from multica_local.store import issues as stored
from multica_local.store.database import Database
from multica_local.work import claiming, comments, heartbeat, retries, run_records
from multica_local.work import issues as work_issues
from multica_local.work.context import Context
from multica_local.work.requests import IssueChange, NewComment, NewIssue
from multica_local.work.settings import Settings
from multica_local.work.start_conditions import awaited
from multica_local.work.waiting_reasons import waiting_cause

SLOTS, SLOTS_OF = 3, {"a": 2, "b": 1}
CHAIN = 5
AGENTS = st.sampled_from([*SLOTS_OF, "s"])
MENTIONS = st.sampled_from(["", "@a ", "@b ", "@s "])
FOLDERS = st.sampled_from([None, "r", "r/x", "r/y", "r/x/z", "s"])
PICK = st.integers(0, 50)
FAILURES = [Reason.PROVIDER_NETWORK, Reason.TIMEOUT, Reason.RUNTIME_OFFLINE, Reason.CONTEXT_OVERFLOW, Reason.UNKNOWN]


class StillClock(Clock):
    seconds = 1e9

    def now(self):
        return self.seconds

    monotonic = now


class Engine(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.folder = tempfile.TemporaryDirectory()
        self.root = Path(self.folder.name).resolve()
        for name in ("home", "r/x/z", "r/y", "s"):
            (self.root / name).mkdir(parents=True)
        home, environ = Home(self.root / "home"), {"HOME": "/nobody"}
        agents = {name: {"provider": "scripted", "max_concurrent_tasks": slots} for name, slots in SLOTS_OF.items()}
        squads = {"s": {"leader": "a", "members": {"b": "Helps"}}}
        home.config.write_text(
            tomlkit.dumps(
                {
                    "runtime": {"max_concurrent_tasks": SLOTS, "max_chain_runs": CHAIN},
                    "agents": agents,
                    "squads": squads,
                }
            )
        )
        self.db = Database(home.database)
        self.ctx = Context(home, self.db, Settings(home.config, environ, {}), StillClock(), environ)
        self.launched = {}  # task id: its conversation, and the comments that it was given
        self.outcomes = {}
        self.poisoned = set()
        self.knows = {}  # session id: the comments given to its completed runs

    def teardown(self):
        self.db.close()
        self.folder.cleanup()

    def do(self, operation, *args, **kwargs):
        """Like the dispatcher, it claims after every commit."""
        try:
            with self.db.transaction(self.ctx.clock.now()):
                result = operation(self.ctx, *args, **kwargs)
        except Problem:
            return None
        expected = self.next_claims()
        with self.db.transaction(self.ctx.clock.now()):
            assert [claim.task.id for claim in claiming.claim(self.ctx)] == expected
        return result

    def next_claims(self):
        """The rules of claiming, written for clarity and not for speed."""
        held, claimed = list(run_locks.current(self.db)), []
        ready = [
            task for task in self.tasks() if task.status in (TaskStatus.QUEUED, TaskStatus.WAITING_LOCAL_DIRECTORY)
        ]
        while not runtime.is_paused(self.db):
            before, reserved = len(claimed), []
            for task in sorted(ready, key=lambda task: (task.rank, task.id)):
                mine = [hold for hold in held if hold.agent == task.agent]
                if len(held) >= SLOTS or len(mine) >= SLOTS_OF[task.agent]:
                    continue
                if any(hold.workspace_id == task.workspace_id for hold in mine):
                    continue
                if any(conflict(task.lock, other.lock) for other in held + reserved):
                    reserved.append(task)
                else:
                    held.append(task)
                    claimed.append(task.id)
            if len(claimed) == before:
                break
        return claimed

    def tasks(self):
        return self.db.all(Task, "tasks")

    def issues(self):
        return self.db.all(Issue, "issues")

    def path(self, folder):
        return folder and str(self.root / folder)

    @staticmethod
    def one_of(rows, pick):
        return rows[pick % len(rows)]

    @initialize(folders=st.lists(st.tuples(AGENTS, FOLDERS), max_size=6))
    def start_with_a_queue(self, folders):
        for agent, folder in folders:
            self.create(agent, folder, Priority.NONE, None, None)

    @rule(
        agent=AGENTS,
        folder=FOLDERS,
        priority=st.sampled_from(Priority),
        delay=st.none() | st.just(60),
        parent=st.none() | PICK,
    )
    def create(self, agent, folder, priority, delay, parent):
        start_at = delay and datetime.fromtimestamp(self.ctx.clock.now() + delay, UTC)
        parent = str(self.one_of(self.issues(), parent).id) if parent is not None and self.issues() else None
        new = NewIssue(
            "x", assignee=agent, directory=self.path(folder), priority=priority, start_at=start_at, parent=parent
        )
        self.do(work_issues.create, new)

    @precondition(issues)
    @rule(pick=PICK, data=st.data())
    def update(self, pick, data):
        fields = {
            "assignee": AGENTS,
            "status": st.sampled_from(IssueStatus),
            "priority": st.sampled_from(Priority),
            "directory": FOLDERS.map(self.path),
            "start_at": st.none(),
            "after": st.lists(st.sampled_from([str(issue.id) for issue in self.issues()]), max_size=2),
            "parent": st.none() | st.sampled_from([str(issue.id) for issue in self.issues()]),
        }
        change = IssueChange(**data.draw(st.fixed_dictionaries({}, optional=fields)))
        self.do(work_issues.update, self.one_of(self.issues(), pick).id, change)

    @precondition(issues)
    @rule(pick=PICK, mention=MENTIONS)
    def comment(self, pick, mention):
        issue = self.one_of(self.issues(), pick)
        comment, woken = self.do(comments.add, issue.id, NewComment(f"{mention}More."))
        if woken:
            assert [task.agent for task in woken] == [(mention.strip("@ ") or issue.assignee).replace("s", "a")]
            assert comment.id in tasks.comment_ids(self.db, woken[0].id)
        else:
            assert stored.get(self.db, issue.id).pending_chain and awaited(self.ctx, issue)

    @precondition(lambda self: run_locks.current(self.db))
    @rule(pick=PICK, agent=AGENTS, in_order=st.booleans())
    def delegate(self, pick, agent, in_order):
        self.launch(pick)
        by = tasks.get(self.db, self.one_of(run_locks.current(self.db), pick).task_id)
        if by.status is TaskStatus.RUNNING:
            after = [str(sibling.id) for sibling in stored.children(self.db, by.issue_id)[-1:] if in_order]
            self.do(work_issues.create, NewIssue("Part", assignee=agent, after=after), by)

    @precondition(issues)
    @rule(pick=PICK, agent=AGENTS)
    def create_after(self, pick, agent):
        self.do(work_issues.create, NewIssue("Next", assignee=agent, after=str(self.one_of(self.issues(), pick).id)))

    @precondition(issues)
    @rule(pick=PICK, operation=st.sampled_from([retries.rerun, retries.rerun, work_issues.delete]))
    def rerun_or_delete(self, pick, operation):
        self.do(operation, self.one_of(self.issues(), pick).id)

    @precondition(tasks)
    @rule(pick=PICK)
    def cancel_or_retry(self, pick):
        task = self.one_of(self.tasks(), pick)
        if task.status in ACTIVE:
            assert self.do(work_issues.cancel_task, task.id).status is TaskStatus.CANCELLED
        else:
            self.do(retries.retry, task.issue_id, task.id)

    @precondition(lambda self: run_locks.current(self.db))
    @rule(pick=PICK)
    def launch(self, pick):
        task = tasks.get(self.db, self.one_of(run_locks.current(self.db), pick).task_id)
        if task.status is not TaskStatus.DISPATCHED:
            return
        resumed = run_records.session_to_resume(self.ctx, task, "scripted")
        assert not resumed or (resumed.id not in self.poisoned and not task.fresh)
        briefing = prompt.gather(self.db, self.ctx.config, task, self.ctx.config.agents[task.agent], resumed)
        session = resumed.id if resumed else f"s{task.id}"
        given = {comment.id for comment in briefing.comments}
        said = {
            c.id
            for c in thread.of_issue(self.db, task.issue_id)
            if c.id <= task.last_comment_id and c.author != task.agent
        }
        assert said | set(tasks.comment_ids(self.db, task.id)) <= given | self.knows.get(session, set())
        conversation = run_records.Conversation("scripted", briefing.digest, resumed)
        self.launched[task.id] = conversation, given
        self.do(run_records.start, task.id, resumed, "{}", "[]", "")
        self.do(run_records.save_session, task.id, session, conversation)

    @precondition(lambda self: run_locks.current(self.db))
    @rule(pick=PICK, reason=st.none() | st.sampled_from(FAILURES), mention=MENTIONS)
    def end(self, pick, reason, mention):
        self.launch(pick)
        task = tasks.get(self.db, self.one_of(run_locks.current(self.db), pick).task_id)
        if task.id not in self.launched:
            self.do(run_records.end, task.id, Outcome(Reason.TIMEOUT))
            return
        conversation, given = self.launched[task.id]
        ended = self.do(
            run_records.end,
            task.id,
            Outcome(reason, output=f"{mention}Done."),
            run_records.Report(conversation, None, False, []),
        )
        if ended.status is TaskStatus.COMPLETED:
            self.knows.setdefault(ended.session_id, set()).update(given)
        if ended.failure_reason in SESSION_BREAKING:
            self.poisoned.add(ended.session_id)

    @rule(paused=st.sampled_from([True, False, False]))
    def pause(self, paused):
        self.do(heartbeat.set_paused, paused)

    @rule(seconds=st.sampled_from([5, 60, 3 * 3600]), crashed=st.booleans())
    def pass_time(self, seconds, crashed):
        self.ctx.clock.seconds += seconds
        if crashed:
            self.do(settle, run_locks.current(self.db))
        else:
            self.do(heartbeat.beat)
        assert all(task.due_at > self.ctx.clock.now() for task in self.tasks() if task.status is TaskStatus.DEFERRED)

    @invariant()
    def holds_respect_slots_and_directories(self):
        held = run_locks.current(self.db)
        assert len(held) <= SLOTS
        assert all(count <= SLOTS_OF[agent] for agent, count in Counter(hold.agent for hold in held).items())
        assert not any(conflict(one.lock, other.lock) for one, other in combinations(held, 2))
        assert {task.id for task in self.tasks() if task.status in ACTIVE - UNSTARTED} <= {
            hold.task_id for hold in held
        }

    @invariant()
    def tasks_follow_the_table_and_outcomes_stay(self):
        for task in self.tasks():
            steps = [status for status, _ in task.steps]
            assert steps[-1] is task.status
            assert all(after in TRANSITIONS[before] for before, after in pairwise(steps))
            assert task.attempt <= 3
            if task.status not in ACTIVE:
                outcome = task.status, task.failure_reason, task.output, task.completed_at
                assert self.outcomes.setdefault(task.id, outcome) == outcome

    @invariant()
    def each_unstarted_task_is_alone_has_an_issue_and_knows_why_it_waits(self):
        unstarted = [task for task in self.tasks() if task.status in UNSTARTED]
        assert len({(task.workspace_id, task.agent) for task in unstarted}) == len(unstarted)
        assert {task.issue_id for task in unstarted} <= {issue.id for issue in self.issues()}
        assert all(waiting_cause(self.ctx, task) not in (None, "It is next to start.") for task in unstarted)

    @invariant()
    def no_action_passes_its_cap_and_no_cycle_forms(self):
        by_agents = [task for task in self.tasks() if task.trigger not in ("auto_retry", "retry", "rerun")]
        assert max(Counter(task.chain for task in by_agents).values(), default=0) <= CHAIN
        assert not any(dependencies.first_step_of_cycle(self.db, issue.id) for issue in self.issues())

    @invariant()
    def no_parent_or_dependant_waits_in_silence(self):
        for issue in self.issues():
            waits_for = awaited(self.ctx, issue)
            if issue.pending_chain and issue.status not in DORMANT:
                assert waits_for
                if any(other.status is IssueStatus.CANCELLED for other in waits_for):
                    assert self.db.value("SELECT 1 FROM inbox WHERE issue_id = ?", issue.id)
            idle = not tasks.active_of_issue(self.db, issue.id)
            if issue.status is IssueStatus.IN_PROGRESS and issue.moved_by_run and idle:
                assert stored.has_open_child(self.db, issue.id)

    @invariant()
    def a_failure_is_retried_or_reported(self):
        reported = {row[0] for row in self.db.execute("SELECT task_id FROM inbox")}
        existing, everything = {issue.id for issue in self.issues()}, self.tasks()
        for task in everything:
            if task.status is TaskStatus.FAILED and task.issue_id in existing and task.id not in reported:
                assert any((t.issue_id, t.agent) == (task.issue_id, task.agent) and t.id > task.id for t in everything)


TestEngine = Engine.TestCase
TestEngine.settings = settings(
    max_examples=50,
    stateful_step_count=40,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
