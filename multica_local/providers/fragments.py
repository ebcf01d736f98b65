"""Joins streamed text into messages that are worth a row of the transcript."""

from collections.abc import Callable

ENOUGH = 500


class Fragments:
    def __init__(self, show: Callable[[str], None]) -> None:
        self._show = show
        self._held = ""

    def add(self, fragment: str) -> None:
        """A long text is shown as it comes, cut only between lines, so that no secret is cut in two."""
        self._held += fragment
        if len(self._held) > ENOUGH and "\n" in fragment:
            self._held, _, rest = self._held.rpartition("\n")
            self.release()
            self._held = rest

    def release(self) -> None:
        if self._held.strip():
            self._show(self._held.strip("\n"))
        self._held = ""
