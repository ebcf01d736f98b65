"""Lists the calls of a run whose writes its sandbox refused, each with the setting that would allow it."""

from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from multica_local.confinement.refused_writes import refused_writes
from multica_local.model.enums import MessageType, ProviderName
from multica_local.model.records import Denial, Message
from multica_local.providers.base import LaunchRequest

MOST = 100


class Refusals:
    def __init__(self, request: LaunchRequest) -> None:
        self._request = request
        self._calls: dict[str | None, Denial] = {}  # the open ones
        self._found: list[Denial] = []

    def read(self, messages: Sequence[Message]) -> None:
        if self._request.sandbox is None or len(self._found) >= MOST:
            return
        if self._request.agent.provider is ProviderName.COMMAND:  # it makes no calls, and only prints
            for path, fix in self._refused("\n".join(message.content or "" for message in messages)).items():
                self._add(Denial("write", {"path": path}, fix))
        for message in messages:
            if message.type is MessageType.TOOL_USE:
                self._calls[message.call_id] = Denial(message.tool or "", message.input)
            elif message.type is MessageType.TOOL_RESULT and (call := self._calls.pop(message.call_id, None)):
                self._add(replace(call, fix="\n".join(dict.fromkeys(self._refused(message.output or "").values()))))

    def joined_with(self, reported: Iterable[Denial]) -> list[Denial]:
        """The denials that the tool reported, each with its fix, and then those that it did not."""
        ours, joined = list(self._found), []
        for denial in reported:
            same = next((found for found in ours if (found.tool, found.input) == (denial.tool, denial.input)), None)
            joined.append(ours.pop(ours.index(same)) if same else denial)
        return joined + ours

    def _refused(self, output: str) -> dict[str, str]:
        request = self._request
        assert request.sandbox
        return refused_writes(output, request.sandbox.rules, request.place, request.environment)

    def _add(self, denial: Denial) -> None:
        if denial.fix and denial not in self._found:
            self._found.append(denial)
