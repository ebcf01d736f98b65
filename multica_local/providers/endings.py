"""How an AI tool's run is judged when the tool itself reports no failure."""

from multica_local.model.reasons import Reason
from multica_local.model.records import Outcome
from multica_local.providers.base import Reader
from multica_local.providers.causes import classify


def finished(reader: Reader, code: int, answer: object) -> Outcome:
    """The tool reported a success."""
    text = answer if isinstance(answer, str) and answer.strip() else None
    if code:
        return Outcome(Reason.PROCESS_FAILURE, reader.exit_report(code), text)
    if text is None:
        return Outcome(Reason.EMPTY_OR_UNPARSEABLE_OUTPUT, "The tool finished with an empty answer.")
    return Outcome(output=text)


def unfinished(reader: Reader, code: int, trouble: str = "") -> Outcome:
    """The tool reported no result. `trouble` is a fault that it announced and had not got over."""
    report = f"{reader.exit_report(code)}\n{trouble}".strip()
    # Once a tool is at work, its stderr is a log of things that it survived.
    evidence = trouble if reader.session_id else report
    otherwise = Reason.PROCESS_FAILURE if code else Reason.EMPTY_OR_UNPARSEABLE_OUTPUT
    return Outcome(classify(evidence, otherwise=otherwise), report if code else f"No result. {report}")
