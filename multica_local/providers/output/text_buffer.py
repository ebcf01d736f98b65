"""Joins streamed text into messages that are worth a row of the transcript."""

from collections.abc import Callable

FLUSH_SIZE = 500
MAX_SIZE = 1_000_000  # no answer keeps more


class TextBuffer:
    def __init__(self, show: Callable[[str], None]) -> None:
        self._show = show
        self.held = ""

    def add(self, fragment: str) -> None:
        """Adds a fragment.

        A long text is shown as it comes, cut only between lines, so that no secret is cut in two.
        """
        self.held += fragment
        if len(self.held) > FLUSH_SIZE and "\n" in fragment:
            self.held, _, rest = self.held.rpartition("\n")
            self.release()
            self.held = rest
        elif len(self.held) > MAX_SIZE:
            self.release()

    def release(self) -> None:
        if self.held.strip():
            self._show(self.held.strip("\n"))
        self.held = ""
