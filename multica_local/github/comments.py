"""Reads the comments of an issue or a pull request, and finds out whose authors may write to the repository."""

from collections.abc import Container, Iterable
from urllib.parse import quote

from msgspec import Struct

from multica_local.github.client import Client, Refused
from multica_local.model.enums import DiffSide
from multica_local.model.github import Feedback, ItemKind
from multica_local.model.text import clip

LONGEST = 20_000
LINES_ABOVE = 3


class User(Struct):
    login: str
    type: str = "User"


class Remark(Struct, kw_only=True):
    """A comment in the conversation, a review, or a comment on lines. Each has the fields that it needs."""

    id: int
    user: User | None = None  # None once the account is deleted
    body: str | None = None
    html_url: str | None = None
    author_association: str = "NONE"
    state: str | None = None
    pull_request_review_id: int | None = None
    path: str | None = None
    side: str | None = None
    original_line: int | None = None
    original_start_line: int | None = None
    original_commit_id: str | None = None
    diff_hunk: str | None = None


class Permission(Struct):
    permission: str  # `maintain` is given as `write`, and `triage` as `read`


async def of_issue(client: Client, number: int, known: Container[str] = ()) -> list[Feedback]:
    return await _judged(client, await _listed(client, f"issues/{number}/comments", "comment"), known)


async def of_pull(client: Client, number: int, known: Container[str]) -> list[Feedback]:
    """The comments whose keys are not known. Those of a review that is not submitted yet are left for later."""
    reviews = await _listed(client, f"pulls/{number}/reviews", "review")
    submitted = {review.id for _, review in reviews if review.state != "PENDING"}
    on_lines = await _listed(client, f"pulls/{number}/comments", "line")
    remarks = [
        *((key, review) for key, review in reviews if review.id in submitted),
        *((key, each) for key, each in on_lines if each.pull_request_review_id in (None, *submitted)),
    ]
    return [*await _judged(client, remarks, known), *await of_issue(client, number, known)]


async def _listed(client: Client, path: str, kind: str) -> list[tuple[str, Remark]]:
    return [(f"{kind} {each.id}", each) for page in await client.pages(path, list[Remark]) for each in page]


async def _judged(client: Client, remarks: Iterable[tuple[str, Remark]], known: Container[str]) -> list[Feedback]:
    found, reasons = [], dict[str, str | None]()
    for key, remark in remarks:
        if key in known or not (text := (remark.body or "").replace("\r\n", "\n").replace("\0", "").strip()):
            continue
        login = remark.user.login if remark.user else "ghost"
        if login not in reasons:
            reasons[login] = await _why_not_trusted(client, remark)
        asks_nothing = {"APPROVED": "It approves.", "DISMISSED": "It was dismissed."}.get(remark.state or "")
        last = remark.original_line
        first = min(remark.original_start_line or last, last) if last else None
        hunk = (remark.diff_hunk or "").splitlines()[1:]  # it ends at the comment's last line
        found.append(
            Feedback(
                key=key,
                kind=ItemKind.COMMENT,
                author=login,
                text=clip(text, LONGEST),
                url=remark.html_url,
                held_because=reasons[login] or asks_nothing,
                path=remark.path,
                side=DiffSide.OLD if remark.side == "LEFT" else DiffSide.NEW,
                line=first,
                end_line=last,
                commit=remark.original_commit_id,
                code=clip("\n".join(hunk[first - last - 1 - LINES_ABOVE :]), 4000) if first and last else None,
            )
        )
    return found


async def _why_not_trusted(client: Client, remark: Remark) -> str | None:
    """Says why an author is not trusted, or None. GitHub is asked, since even a member may lack write access."""
    if remark.user is None or remark.user.type == "Bot":
        return "Its author is a bot." if remark.user else "Its author's account is deleted."
    if remark.author_association == "OWNER":
        return None
    try:
        answer = await client.get(f"collaborators/{quote(remark.user.login, safe='')}/permission", Permission)
    except Refused as refused:
        if refused.http_status != 404:  # only those who may push are told who else may
            return "GitHub does not tell you whether its author has write access."
    else:
        if answer.permission in ("admin", "write"):
            return None
    return "Its author has no write access."
