"""Gets the person's messages to a run's tool: in the tool's own way, or by stopping it to launch it again."""

from collections.abc import Sequence

from multica_local.model.records import Comment, Task
from multica_local.providers.base import Provider, Steer
from multica_local.runtime.run.prompt import steering_message
from multica_local.runtime.run.tool_process import ToolProcess
from multica_local.store import attachments, comments, tasks
from multica_local.store.database import Database


class Steering:
    def __init__(self, db: Database, task: Task, provider: Provider) -> None:
        self._db, self._task, self._provider = db, task, provider
        self._tool: ToolProcess | None = None
        self._has_news = False
        self._passed: set[int] = set()  # to this launch, in its prompt or since
        self.given: set[int] = set()  # the comments that went to any launch, with a receipt or without
        self._unsent: list[Steer] = []
        self.interrupts = False  # for the latest message, the tool is stopped or its command is cut

    @property
    def is_waiting(self) -> bool:
        return bool(comments.waiting_for(self._db, self._task.id))

    @property
    def awaits_receipt(self) -> bool:
        """Whether the launch's prompt has a message that the tool has yet to show that it took."""
        return bool(self._tool and self._tool.reader.steers_in_prompt and not self._provider.may_be_quiet)

    def wake(self) -> None:
        """Notes that the issue has a new comment."""
        self._has_news = True
        if self._tool:
            self._tool.activity.set()

    def launched(self, tool: ToolProcess, in_prompt: Sequence[Comment]) -> None:
        """Follows a new launch. The messages in its prompt count as delivered once the model is at work."""
        self.given.update(comment.id for comment in in_prompt)
        waiting = [comment for comment in in_prompt if comment.is_waiting]
        linked = tasks.comment_ids(self._db, self._task.id) if waiting else ()
        own = [comment for comment in waiting if comment.steers == self._task.asked_agent or comment.id in linked]
        tool.reader.steers_in_prompt = [Steer(comment.id, comment.content) for comment in own]
        self._tool, self._passed, self._unsent = tool, {comment.id for comment in own}, []

    def pass_messages(self, tool: ToolProcess) -> bool:
        """Sends the tool what is new. Returns True if it is to be stopped now, for a message that it cannot take."""
        if self._has_news:
            self._has_news = False
            for comment in comments.waiting_for(self._db, self._task.id):
                if comment.id not in self._passed:
                    self._pass(tool, Steer(comment.id, comment.content, steering_message(comment), comment.stops))
        stops = self._can_stop(tool)
        self.interrupts |= stops
        return stops

    def _pass(self, tool: ToolProcess, steer: Steer) -> None:
        self._passed.add(steer.comment_id)
        self.interrupts = steer.stops
        has_files = attachments.on_comments(self._db, [steer.comment_id])  # which only a new launch can be given
        if has_files or self._unsent or not tool.send(steer):  # none overtakes another
            self._unsent.append(steer)
        else:
            self.given.add(steer.comment_id)

    def _can_stop(self, tool: ToolProcess) -> bool:
        """Whether to stop the tool now for an unsent message.

        One that is stopped before it has begun may lose its prompt. But a quiet one never shows that it has begun.
        """
        reader = tool.reader
        if reader.concluded or not self._unsent:
            return False
        if any(steer.stops for steer in self._unsent):
            return reader.has_begun or self._provider.may_be_quiet
        return reader.has_begun and reader.resumable and bool(reader.session_id) and not reader.awaits_call
