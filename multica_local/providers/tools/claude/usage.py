"""What a Claude Code run has used so far: each reply's own counts, until a result gives the full figures."""

from typing import Any

from msgspec import convert

from multica_local.model.records import Usage

MODEL_USAGE = {
    "input_tokens": "inputTokens",
    "output_tokens": "outputTokens",
    "cache_read_tokens": "cacheReadInputTokens",
    "cache_write_tokens": "cacheCreationInputTokens",
    "cost_usd": "costUSD",
}
PLAIN_USAGE = {
    "input_tokens": "input_tokens",
    "output_tokens": "output_tokens",
    "cache_read_tokens": "cache_read_input_tokens",
    "cache_write_tokens": "cache_creation_input_tokens",
}


class Meter:
    def __init__(self, resumed: bool) -> None:
        self.total: Usage | None = None
        self._resumed = resumed
        self._settled: Usage | None = None
        self._replies: dict[str, dict[str, int]] = {}

    def count(self, reply_id: str, usage: dict[str, Any]) -> None:
        """A reply's counts come several times, and only grow."""
        seen = self._replies.setdefault(reply_id, dict.fromkeys(PLAIN_USAGE, 0))
        growth = {key: max(count - seen[key], 0) for key, count in _tokens(usage).items()}
        seen |= {key: seen[key] + more for key, more in growth.items()}
        self.total = (self.total or Usage()) + convert(growth, Usage)

    def settle(self, result: dict[str, Any]) -> None:
        if usages := self._usages_of(result):
            self.total = self._settled = sum(usages, self._settled or Usage())

    def _usages_of(self, result: dict[str, Any]) -> list[Usage]:
        """The other totals of a result leave out sub-agents, or cover the whole session."""
        if models := result.get("model_usage_since_last_result"):
            return [
                convert({key: model[name] for key, name in MODEL_USAGE.items()}, Usage) for model in models.values()
            ]
        tokens = _tokens(result.get("usage", {}))
        cost = None if self._resumed or self._settled else result.get("total_cost_usd")
        return [convert(tokens | {"cost_usd": cost}, Usage)] if any(tokens.values()) else []


def _tokens(usage: dict[str, Any]) -> dict[str, int]:
    return convert({key: usage.get(name) or 0 for key, name in PLAIN_USAGE.items()}, dict[str, int])
