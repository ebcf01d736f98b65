"""Makes what a tool says fit to store: no secrets, valid text, and a bounded size."""

from collections.abc import Iterable

import msgspec

from multica_local.model.enums import MessageType
from multica_local.model.records import Denial, Message
from multica_local.model.text import clip
from multica_local.store.messages import MessageRow

MESSAGE_CHARACTERS = 64_000
TRANSCRIPT_CHARACTERS = 256_000_000
ROW_OVERHEAD = 48
DEEPEST = 32


class Redactor:
    def __init__(self, secrets: Iterable[str]) -> None:
        self._secrets: list[str] = []
        self.learn(secrets)

    def learn(self, secrets: Iterable[str]) -> None:
        self._secrets = sorted({*self._secrets, *secrets}, key=len, reverse=True)

    def text(self, text: str) -> str:
        for secret in self._secrets:
            if secret in text:
                text = text.replace(secret, "[secret]")
        # JSON can carry half of a surrogate pair, which SQLite cannot.
        return text if text.isascii() else text.encode(errors="replace").decode()

    def may_end_in_secret(self, text: str) -> bool:
        return any(text.endswith(secret[:length]) for secret in self._secrets for length in range(1, len(secret)))

    def data(self, value: object, limit: int, depth: int = 0) -> object:
        if isinstance(value, str):
            return clip(self.text(value), limit)
        if depth > DEEPEST:
            return "[clipped]"
        if isinstance(value, dict):
            return {self.text(str(key)): self.data(inner, limit, depth + 1) for key, inner in value.items()}
        if isinstance(value, list | tuple):
            return [self.data(inner, limit, depth + 1) for inner in value]
        return value

    def denial(self, denial: Denial) -> Denial:
        return Denial(self.text(str(denial.tool)), self.data(denial.input, 1000))


class Transcript:
    def __init__(self, task_id: int, scrub: Redactor) -> None:
        self._task_id = task_id
        self._scrub = scrub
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
        text = self._scrub.text(str(value))
        if len(text) > MESSAGE_CHARACTERS:
            text, self._clipped = clip(text, MESSAGE_CHARACTERS), True
        self._room -= len(text)
        return text

    def _fit_json(self, value: object) -> str:
        text = msgspec.json.encode(self._scrub.data(value, MESSAGE_CHARACTERS)).decode()
        self._clipped |= len(text) > MESSAGE_CHARACTERS
        if len(text) > 4 * MESSAGE_CHARACTERS:
            text = msgspec.json.encode({"clipped": clip(text, MESSAGE_CHARACTERS)}).decode()
        self._room -= len(text)
        return text
