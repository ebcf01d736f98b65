"""Queues a run's database writes, in order. A locked database delays these writes, and never the run."""

import logging
from collections.abc import Callable
from typing import ParamSpec

import msgspec
from msgspec.structs import replace

from multica_local.config.schema import plain_data
from multica_local.model.enums import MessageType
from multica_local.model.reasons import LIMITS, Reason
from multica_local.model.records import Denial, Message, Outcome, Task, Usage
from multica_local.model.redaction import Redactor
from multica_local.model.text import clip
from multica_local.providers.base import Launch, LaunchRequest, Provider, Reader
from multica_local.providers.output.failure_reasons import limited_model
from multica_local.providers.output.reset_times import FURTHEST, SOONEST, reset_time
from multica_local.runtime.run.refusals import Refusals
from multica_local.runtime.run.transcript import Transcript
from multica_local.store import tasks
from multica_local.work import run_records, steering, transactions, usage_limits
from multica_local.work.claiming import Claim
from multica_local.work.context import Context
from multica_local.work.transactions import Operation

P = ParamSpec("P")

ANSWER_CHARACTERS = 1_000_000
ERROR_CHARACTERS = 16_000
MOST_DENIALS = 100
log = logging.getLogger(__name__)


def our_fault(error: Exception) -> Outcome:
    return Outcome(Reason.UNKNOWN, f"A fault in multica-local: {error!r}. See logs/server.log.")


class Recorder:
    def __init__(self, ctx: Context, claim: Claim, provider: Provider, redactor: Redactor) -> None:
        self._ctx, self._provider, self._redactor = ctx, provider, redactor
        self._task: Task = claim.task
        self._limits = claim.limits
        self._transcript = Transcript(claim.task.id, redactor)
        self._pending: list[Callable[[], object]] = []
        self._launched: tuple[Reader, run_records.Conversation] | None = None
        self._session_id: str | None = None
        self._usage: Usage | None = None
        self._earlier: Usage | None = None  # of the launches that have ended
        self.turns = 0  # how many those are
        self._denied: list[Denial] = []
        self._refusals: Refusals

    def add(self, operation: "Operation[P, object]", *args: P.args, **kwargs: P.kwargs) -> None:
        self._pending.append(lambda: operation(self._ctx, *args, **kwargs))

    def launched(
        self, request: LaunchRequest, launch: Launch, reader: Reader, conversation: run_records.Conversation
    ) -> None:
        self._launched, self._session_id = (reader, conversation), None
        self._refusals = Refusals(request)
        if self.turns:
            return
        settings = {
            "agent": self._data(plain_data(request.agent.without_secrets())),
            "runtime": plain_data(self._limits),
        }
        self.add(
            run_records.start,
            self._task.id,
            conversation.resumed,
            msgspec.json.encode(settings).decode(),
            msgspec.json.encode(self._data(launch.argv)).decode(),
            self._redactor.text(request.prompt),
        )

    def remark(self, text: str) -> None:
        self.show(Message(MessageType.ERROR, text))

    def show(self, message: Message) -> None:
        self.add(run_records.save_messages, self._task, self._transcript.rows([message], self._ctx.clock.now()))

    def spent(self, reader: Reader) -> Usage | None:
        return self._earlier + reader.usage if self._earlier and reader.usage else reader.usage

    def catch_up(self) -> None:
        """Takes what the reader has learned since the last time."""
        assert self._launched
        reader, conversation = self._launched
        if reader.session_id and reader.session_id != self._session_id and not reader.refused:
            self._session_id = reader.session_id
            self.add(run_records.save_session, self._task.id, self._redactor.text(str(reader.session_id)), conversation)
        if reader.usage and reader.usage != self._usage and self._provider.reports_live:
            self._usage = reader.usage
            self.add(run_records.save_usage, self._task.id, self.spent(reader) or reader.usage)
        if reader.windows:
            self.add(usage_limits.save_windows, self._task, [*reader.windows.values()])
            reader.windows.clear()
        while reader.delivered:
            self.add(steering.mark_delivered, self._task, reader.delivered.pop(0))
        if reader.messages:
            self._refusals.read(reader.messages)
            rows = self._transcript.rows(reader.messages, self._ctx.clock.now())
            self.add(run_records.save_messages, self._task, rows)
            reader.messages.clear()

    async def flush(self) -> None:
        if self._pending:
            await transactions.record(self._ctx, self._write_pending)
            self._pending.clear()

    async def end_turn(self) -> None:
        """Records a launch that has ended, before the tool is launched again."""
        assert self._launched
        self.add(run_records.end_turn, self._task.id, self._report(), self._launched[0].has_begun)
        self._launched, self.turns = None, self.turns + 1
        await self.flush()
        self._earlier = tasks.get(self._ctx.db, self._task.id).usage

    async def close(self, outcome: Outcome) -> None:
        """Records the run's end, with all that is still pending."""
        report = self._report() if self._launched else None
        self.add(run_records.end, self._task.id, self._ready_to_store(outcome), report)
        try:
            await self.flush()
        except Exception as error:  # or else the task would keep its slot and directory until a restart
            log.exception("What a run reported could not be stored")
            await transactions.record(self._ctx, run_records.end, self._task.id, our_fault(error))
        self._ctx.db.flusher.flush_soon()

    def _write_pending(self, ctx: Context) -> None:
        for write in self._pending:
            write()

    def _report(self) -> run_records.Report:
        assert self._launched
        self.catch_up()
        reader, conversation = self._launched
        denied = self._refusals.joined_with(reader.denied)
        self._denied += map(self._redactor.denial, denied[: MOST_DENIALS - len(self._denied)])
        covers_session = self._provider.usage_covers_session
        return run_records.Report(conversation, reader.usage, covers_session, [*self._denied], self._earlier)

    def _data(self, value: object) -> object:
        return self._redactor.data(value, ANSWER_CHARACTERS)

    def _ready_to_store(self, outcome: Outcome) -> Outcome:
        now = self._ctx.clock.now()
        if not (outcome.resets_at and abs(outcome.resets_at - now) < FURTHEST):
            named = reset_time(outcome.error or "", now) if outcome.reason in LIMITS else None
            outcome = replace(outcome, resets_at=named if named and named - now >= SOONEST else None)
        if outcome.resets_at and outcome.limited_model is None and self._launched:
            outcome = replace(outcome, limited_model=limited_model(outcome.error or "", self._launched[0].wording))
        return replace(
            outcome,
            error=outcome.error and clip(self._redactor.text(outcome.error), ERROR_CHARACTERS),
            output=outcome.output and clip(self._redactor.text(outcome.output), ANSWER_CHARACTERS),
        )
