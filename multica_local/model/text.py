"""Formats text for people: clipping, counts, sums of money, lists and times."""

import hashlib
import json
import os
import re
import signal
import zlib
from collections.abc import Sequence
from datetime import UTC, datetime

TELLING = ("command", "file_path", "path", "pattern", "url", "query")
COLOUR_CODES = re.compile(r"\x1b\[[0-9;]*[mK]")
UTC_TIME = re.compile(r"(?<= )[2-8]\d{3}-\d\d-\d\dT\d\d:\d\d:\d\dZ")  # as `rfc3339` writes one


def clip(text: str, limit: int) -> str:
    """Keeps both ends of an overlong text: a command is named at the start, and its error at the end."""
    if len(text) <= limit:
        return text
    half = limit // 2
    return f"{text[:half]}\n[clipped {len(text) - 2 * half:,} characters]\n{text[-half:]}"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def dollars(amount: float | None) -> str:
    return "" if amount is None else f"${amount:,.{4 if 0 < amount < 0.1 else 2}f}"


def cost_sum(known: float | None, runs_without_cost: int) -> str:
    """Shows a sum of costs, and says so if it leaves out runs whose tool reported none."""
    if not runs_without_cost:
        return dollars(known or 0)
    return "unknown" if known is None else f"{dollars(known)} + unknown"


def first_few(names: Sequence[str], most: int = 20) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")


def fenced(text: str) -> str:
    """A Markdown code block that nothing in the text can close."""
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence}\n{text}\n{fence}"


def rfc3339(timestamp: float) -> str:
    return datetime.fromtimestamp(timestamp, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def fingerprint(value: object) -> str:
    """Changes when the value does."""
    return f"{zlib.crc32(repr(value).encode()):08x}"


def gist(arguments: object) -> str:
    """The most telling argument of a tool call."""
    if isinstance(arguments, dict):
        arguments = next((arguments[key] for key in TELLING if key in arguments), arguments)
    text = arguments if isinstance(arguments, str) else json.dumps(arguments, ensure_ascii=False)
    return text if len(text) <= 300 else text[:299] + "…"


def uncoloured(text: str) -> str:
    return COLOUR_CODES.sub("", text)


def digest(text: str) -> str:
    """A short name for a folder or a profile, which is always the same for this text."""
    return hashlib.sha256(os.fsencode(text)).hexdigest()[:16]


def how_it_ended(exit_code: int) -> str:
    """Says how a process ended, to follow its name. A negative code is the signal that killed it."""
    return f"exited with code {exit_code}" if exit_code >= 0 else f"was killed: {signal.strsignal(-exit_code)}"


def valid_utf8(text: str) -> str:
    """Replaces lone surrogates. A file's name or JSON may hold one, and UTF-8 and SQLite cannot."""
    return text if text.isascii() else text.encode(errors="replace").decode()
