"""Ends a run that stalls or passes a time limit. One alarm is set, for the nearest deadline."""

from collections.abc import Callable
from typing import Self

from multica_local.clock import Alarm, Clock
from multica_local.config.schema import Limits
from multica_local.model.durations import show_duration
from multica_local.model.reasons import Reason
from multica_local.model.records import Outcome
from multica_local.providers.base import Provider, Reader

LOOKS_PER_SILENCE = 10


class Watchdog:
    """Calls `expire` with the failure, or `overstayed` for a tool that gave its result and will not exit."""

    def __init__(
        self,
        clock: Clock,
        limits: Limits,
        provider: Provider,
        reader: Reader,
        started: float,
        effort: Callable[[], object],
        expire: Callable[[Outcome], None],
        overstayed: Callable[[], None],
    ) -> None:
        self._clock, self._limits, self._provider, self._reader = clock, limits, provider, reader
        self._started, self._effort, self._expire = started, effort, expire
        self._overstayed = overstayed
        self._last_active = clock.monotonic()
        self._progress = reader.progress
        self._phase = (False, False, reader.in_handshake)
        self._last_effort: object = None
        self._alarm: Alarm | None = None

    def __enter__(self) -> Self:
        self._arm()
        return self

    def __exit__(self, *_: object) -> None:
        if self._alarm:
            self._alarm.cancel()

    def observe(self) -> None:
        """Takes note of the tool's activity. That only moves deadlines later, so the alarm is left to find it out."""
        phase = (bool(self._reader.open_calls), self._reader.concluded, self._reader.in_handshake)
        if self._reader.progress != self._progress or phase != self._phase:
            self._progress, self._last_active = self._reader.progress, self._clock.monotonic()
        if phase != self._phase:
            self._phase = phase
            self._arm()

    def _nearest(self) -> tuple[float, Reason | None, float, str] | None:
        limits, since = self._limits, self._last_active
        in_call, concluded, in_handshake = self._phase
        if concluded:
            return since + limits.exit_grace, None, limits.exit_grace, ""
        clocks = [(self._started, Reason.TIMEOUT, limits.agent_timeout, "The run took its limit of {}.")]
        if in_handshake:
            clocks.append((since, Reason.TIMEOUT, limits.dispatch_timeout, "The tool did not get ready within {}."))
        elif in_call:
            clocks.append((since, Reason.IDLE_WATCHDOG, limits.tool_watchdog, "A tool call was silent for {}."))
        else:
            clocks.append((since, Reason.IDLE_WATCHDOG, limits.idle_watchdog, "The tool was silent for {}."))
            if self._provider.has_semantic_timeout:
                limit = limits.codex_semantic_inactivity_timeout
                clocks.append((since, Reason.CODEX_SEMANTIC_INACTIVITY, limit, "The tool made no progress for {}."))
        return min(
            ((start + limit, reason, limit, words) for start, reason, limit, words in clocks if limit),
            default=None,
        )

    def _arm(self) -> None:
        if self._alarm:
            self._alarm.cancel()
        if nearest := self._nearest():
            wait = nearest[0] - self._clock.monotonic()
            if self._provider.may_be_quiet and self._limits.idle_watchdog:
                wait = min(wait, self._limits.idle_watchdog / LOOKS_PER_SILENCE)
            self._alarm = self._clock.call_later(wait, self._on_alarm)

    def _on_alarm(self) -> None:
        self.observe()  # the runner may be held up by the database
        if self._provider.may_be_quiet:
            earlier, self._last_effort = self._last_effort, self._effort()
            if earlier not in (None, self._last_effort):
                self._last_active = self._clock.monotonic()
        nearest = self._nearest()
        if nearest and nearest[0] <= self._clock.monotonic():
            _, reason, limit, words = nearest
            if reason:
                self._expire(Outcome(reason, words.format(show_duration(limit))))
            else:
                self._overstayed()
        else:
            self._arm()
