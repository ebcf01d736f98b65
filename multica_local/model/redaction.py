"""Takes secrets and invalid characters out of what a process prints."""

from collections.abc import Iterable

from multica_local.model.records import Denial
from multica_local.model.text import clip, valid_utf8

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
        return valid_utf8(text)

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
        return Denial(self.text(str(denial.tool)), self.data(denial.input, 1000), denial.fix and self.text(denial.fix))
