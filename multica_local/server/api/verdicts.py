"""The route by which a reviewer gives its verdict."""

from multica_local.server.routing import Call, Routes
from multica_local.work import verdict_records
from multica_local.work.requests import NewVerdict

route = Routes()


@route("POST", "/api/issues/{issue_id}/verdict", 202, runs=True)
async def submit_verdict(call: Call, issue_id: str, body: NewVerdict) -> NewVerdict:
    """Approve, or ask for changes, from the run that reviews this issue. It counts once that run completes."""
    await call.commit_as_caller(verdict_records.submit, issue_id, body)
    return body
