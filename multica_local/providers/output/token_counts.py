"""Converts a tool's token counts to our `Usage`."""

from collections.abc import Mapping
from typing import Any

from msgspec import convert
from msgspec.structs import replace

from multica_local.model.records import Usage


def usage_of(counts: Mapping[str, Any], *names: str, cost: object = None) -> Usage:
    """Builds a `Usage` from a tool's counts.

    `names` are the tool's own, in the order of `Usage`. The tools give a cost of 0 where they know no prices.
    """
    fields = dict(zip(Usage.__struct_fields__, (counts.get(name) or 0 for name in names), strict=False))
    return convert(fields | {"cost_usd": cost or None}, Usage)


def without_cached_tokens(usage: Usage) -> Usage:
    """Subtracts cache reads and writes from the input tokens, for a tool that counts them there."""
    return replace(usage, input_tokens=max(usage.input_tokens - usage.cache_read_tokens - usage.cache_write_tokens, 0))
