"""Reads Gemini CLI's `stream-json` output."""

import re
from typing import Any

from multica_local.model.reasons import Reason
from multica_local.model.records import Outcome
from multica_local.providers.base import JsonReader, Steer
from multica_local.providers.output.failure_reasons import Wording, classify
from multica_local.providers.output.outcomes import finished, unfinished
from multica_local.providers.output.token_counts import usage_of, without_cached_tokens
from multica_local.providers.tools.gemini.steering import SteerFiles

NO_LOGIN = 41
API_REPORT = "Error when talking to Gemini API"
ERROR_CLASS = re.compile(r"\b\w{1,40}Error\b")
WORDING = Wording(
    # Google words both kinds of 429 as a quota. Only the error's class, in that report, tells them apart.
    codes={
        Reason.PROVIDER_QUOTA_LIMIT: "TerminalQuotaError",
        Reason.PROVIDER_CAPACITY_OR_RATE_LIMIT: "RetryableQuotaError",
    },
    phrases={
        # Personal Google logins have ended, and no upgrade brings them back.
        Reason.PROVIDER_AUTH_OR_ACCESS: (r"ineligibletiererror|no longer supported for\sgemini code assist",),
        Reason.MISSING_CONFIG: (r"requires setting the google cloud project|invalid google cloud project id",),
    },
)
STOPPED_SHORT = ("Loop detected", "Maximum session turns")  # either may be followed by a success
DENIALS = ("policy_violation", "tool_not_registered")
RETRY = re.compile(r"Attempt \d+ failed")


class GeminiReader(JsonReader):
    wording = WORDING

    def __init__(self, resume: str | None, steer_files: SteerFiles | None = None) -> None:
        super().__init__(resume)
        self._steer_files = steer_files
        self._answer: list[str] = []  # the fragments since the last tool event
        self._speech = self.text_buffer(self.say)
        self._trouble = ""
        self._result: dict[str, Any] | None = None

    def handle(self, event: dict[str, Any]) -> None:
        match event:
            case {"type": "init", "session_id": str(session_id)}:
                self.session_id = session_id
                self.progress += 1
            case {"type": "message", "role": "assistant", "content": str(text)}:
                self._add_fragment(text)
            case {"type": "tool_use", "tool_id": str(call_id), "tool_name": str(tool)}:
                self._drop_answer()
                self.open_call(call_id, tool, event.get("parameters"))
            case {"type": "tool_result", "tool_id": str(call_id)}:
                self._drop_answer()
                error = event.get("error") or {}
                if error.get("type") in DENIALS:
                    self.deny(call_id)
                self.close_call(call_id, str(event.get("output") or error.get("message") or ""), bool(error))
                for steer in self._steer_files.taken() if self._steer_files else ():
                    self.acknowledge(steer)
            case {"type": "error", "message": str(text)}:
                self._speech.release()
                self._trouble = text
                self.notice(text)
            case {"type": "result"}:
                self._speech.release()
                self._result, self.concluded = event, True
                if stats := event.get("stats"):
                    self.usage = without_cached_tokens(usage_of(stats, "input_tokens", "output_tokens", "cached"))

    def send(self, steer: Steer) -> bool:
        if steer.stops or not self._steer_files:
            return False
        self._steer_files.offer(steer)
        return True

    def wrap_up(self) -> None:
        super().wrap_up()
        if self._steer_files:
            self._steer_files.withdraw()

    def read_error(self, line: str) -> None:
        super().read_error(line)
        self.refused |= bool(self.resume) and line.startswith("Error resuming session")
        if RETRY.match(line):
            self.notice(line)

    def judge(self, code: int) -> Outcome:
        if self._result is None:
            if code == NO_LOGIN:
                reason = classify(self.error_tail, WORDING, otherwise=Reason.MISSING_CONFIG)
                return Outcome(reason, self.exit_report(code))
            return unfinished(self, code, self._trouble)
        if isinstance(error := self._result.get("error"), dict):
            return self._failure(str(error.get("message") or self.exit_report(code)), code)
        if self._trouble.startswith(STOPPED_SHORT):
            return Outcome(Reason.ITERATION_LIMIT, self._trouble)
        if self._result.get("status") == "success":
            return finished(self, code, "".join(self._answer))
        reason = classify(self._trouble, WORDING, otherwise=Reason.EMPTY_OR_UNPARSEABLE_OUTPUT)
        return Outcome(reason, self._trouble or self.exit_report(code))

    def _failure(self, message: str, code: int) -> Outcome:
        report = self.error_tail.partition(API_REPORT)[2]
        status = code + 256  # it exits with the HTTP status, of which the system keeps one byte
        reason = classify(
            message,
            WORDING,
            codes=ERROR_CLASS.findall(report),
            status=status if status >= 400 else None,
            otherwise=classify(report, WORDING),
        )
        return Outcome(reason, message)

    def _add_fragment(self, fragment: str) -> None:
        self._answer.append(fragment)
        self._speech.add(fragment)
        self._trouble = ""
        self.progress += 1

    def _drop_answer(self) -> None:
        """Shows what was said before a tool call, and drops it from the answer."""
        self._speech.release()
        self._answer.clear()
