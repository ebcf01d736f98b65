"""What a Claude Code run has used so far: each reply's own counts, until a result gives the full figures."""

from typing import Any

from msgspec.structs import astuple

from multica_local.model.records import Usage
from multica_local.providers.output.token_counts import usage_of

MODEL_COUNTS = ("inputTokens", "outputTokens", "cacheReadInputTokens", "cacheCreationInputTokens")
COUNTS = ("input_tokens", "output_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")


class UsageMeter:
    def __init__(self, resumed: bool) -> None:
        self.total: Usage | None = None
        self._resumed = resumed
        self._settled: Usage | None = None
        self._replies: dict[str, Usage] = {}

    def count(self, reply_id: str, counts: dict[str, Any]) -> None:
        """Records a reply's token counts. A reply's counts come several times, and only grow."""
        earlier, told = self._replies.get(reply_id, Usage()), usage_of(counts, *COUNTS)
        self._replies[reply_id] = Usage(*map(max, astuple(earlier)[: len(COUNTS)], astuple(told)))
        self.total = (self.total or Usage()) + self._replies[reply_id].since(earlier)

    def take_result(self, result: dict[str, Any]) -> None:
        if usages := self._usages_of(result):
            self.total = self._settled = sum(usages, self._settled or Usage())

    def _usages_of(self, result: dict[str, Any]) -> list[Usage]:
        """Returns this turn's usage by model.

        A result's other totals leave out sub-agents, or cover the whole session.
        """
        if models := result.get("model_usage_since_last_result"):
            return [usage_of(model, *MODEL_COUNTS, cost=model["costUSD"]) for model in models.values()]
        cost = None if self._resumed or self._settled else result.get("total_cost_usd")
        usage = usage_of(result.get("usage", {}), *COUNTS, cost=cost)
        return [usage] if usage.counted_tokens or usage.cache_read_tokens else []
