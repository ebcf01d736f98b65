"""Makes what a tool says fit to store: no secrets, valid text, and a bounded size."""

from collections.abc import Iterable

import msgspec

from multica_local.model.enums import MessageType
from multica_local.model.records import Message
from multica_local.model.redaction import Redactor
from multica_local.model.text import clip
from multica_local.store.messages import MessageRow

MESSAGE_CHARACTERS = 64_000
TRANSCRIPT_CHARACTERS = 256_000_000
ROW_OVERHEAD = 48


class Transcript:
    def __init__(self, task_id: int, redactor: Redactor) -> None:
        self._task_id = task_id
        self._redactor = redactor
        self._seq = 0
        self._room = TRANSCRIPT_CHARACTERS
        self._clipped = False

    def rows(self, messages: Iterable[Message], now: float) -> list[MessageRow]:
        rows = []
        for message in messages:
            if self._room <= 0:
                break
            rows.append(self._row(message, now))
            if self._room <= 0:
                full = Message(MessageType.ERROR, "[clipped: the transcript is full, and the run goes on unrecorded]")
                rows.append(self._row(full, now))
        return rows

    def _row(self, message: Message, now: float) -> MessageRow:
        self._seq += 1
        self._room -= ROW_OVERHEAD
        self._clipped = False
        tool, call_id = self._fit(message.tool), self._fit(message.call_id)
        content, output = self._fit(message.content), self._fit(message.output)
        arguments = None if message.input is None else self._fit_json(message.input)
        kind = message.type.value
        return (
            self._task_id,
            self._seq,
            kind,
            tool,
            call_id,
            int(self._clipped),
            int(message.failed),
            now,
            content,
            arguments,
            output,
        )

    def _fit(self, value: object) -> str | None:
        if value is None:
            return None
        text = self._redactor.text(str(value))
        if len(text) > MESSAGE_CHARACTERS:
            text, self._clipped = clip(text, MESSAGE_CHARACTERS), True
        self._room -= len(text)
        return text

    def _fit_json(self, value: object) -> str:
        text = msgspec.json.encode(self._redactor.data(value, MESSAGE_CHARACTERS)).decode()
        self._clipped |= len(text) > MESSAGE_CHARACTERS
        if len(text) > 4 * MESSAGE_CHARACTERS:
            text = msgspec.json.encode({"clipped": clip(text, MESSAGE_CHARACTERS)}).decode()
        self._room -= len(text)
        return text
