"""`gh` as a process, and GitHub's REST API through `gh api`. Trouble is told by exit code, status and header."""

import re
import shutil
from collections.abc import Mapping
from typing import NamedTuple, TypeVar

import msgspec

from multica_local.git.command import Git, failure
from multica_local.model.errors import Conflict, Invalid, Unavailable
from multica_local.process.spawn import Finished

T = TypeVar("T")
NEEDS_LOGIN = 4  # `gh help exit-codes`
MOST_OUTPUT = 64 << 20
PAGE, MOST_PAGES = 100, 100
HEAD = re.compile(rb"HTTP/[\d.]+ (\d{3})[^\n]*\n((?:[^\r\n]+\r?\n)*)\r?\n")
PLAIN = {"GH_PROMPT_DISABLED": "1", "GH_NO_UPDATE_NOTIFIER": "1", "NO_COLOR": "1"}
PLAIN |= dict.fromkeys(("CLICOLOR_FORCE", "GH_FORCE_TTY", "GH_DEBUG", "DEBUG"), "")


class HostTrouble(Unavailable):
    """Nothing can be asked of this host for now."""

    wait = 0.0  # seconds, if it says how long
    until = 0.0  # or until when


class Offline(HostTrouble):
    code = "github_offline"


class SignedOut(HostTrouble):
    code = "github_signed_out"


class RateLimited(HostTrouble):
    code = "github_rate_limited"


class Refused(Conflict):
    code = "github_refused"
    http_status = 0


class Response(NamedTuple):
    status: int
    headers: Mapping[str, str]
    body: bytes


class _Refusal(msgspec.Struct):
    message: str


def find_gh(git: Git) -> str:
    if found := shutil.which("gh", path=git.environment.get("PATH")):
        return found
    raise Conflict(
        "`gh` is not on the server's PATH.", hint="Install the GitHub CLI, and sign in with `gh auth login`."
    )


async def run_gh(git: Git, *words: str, stdin: bytes = b"") -> Finished:
    return await git.with_variables(**PLAIN).start([find_gh(git), *words], stdin, MOST_OUTPUT)


async def refuse_unknown_host(git: Git, host: str) -> None:
    """Raises for a host that the user has not set `gh` up for, since it would send `GH_ENTERPRISE_TOKEN` to any."""
    if host in ("github.com", git.environment.get("GH_HOST", "").lower()):
        return
    if not (await run_gh(git, "config", "get", "--host", host, "user")).output.strip():
        fix = f"If it is your GitHub, run `gh auth login --hostname {host}`."
        raise Invalid.at("text", f"`gh` is not signed in to {host}.", hint=fix)


class Client(NamedTuple):
    """The API of one repository."""

    git: Git
    host: str
    repository: str
    cache: dict[str, Response]  # by path. An answer that has not changed does not count against the rate limit

    async def get(self, path: str, shape: type[T]) -> T:
        return self._decode(await self._get(path), shape)

    async def pages(self, path: str, shape: type[T]) -> list[T]:
        found = []
        for number in range(1, MOST_PAGES + 1):
            response = await self._get(f"{path}?per_page={PAGE}&page={number}")
            found.append(self._decode(response, shape))
            if 'rel="next"' not in response.headers.get("link", ""):
                return found
        cause = f"{self.host} lists over {PAGE * MOST_PAGES:,} items at {self.repository}/{path}."
        raise Conflict(cause, hint="Delete some there, or go on in a new issue or pull request.")

    async def patch(self, path: str, fields: Mapping[str, str]) -> None:
        await self.request(path, "--method", "PATCH", "--input", "-", stdin=msgspec.json.encode(fields))

    async def request(self, path: str, *flags: str, stdin: bytes = b"") -> Response:
        words = ("api", "--hostname", self.host, "--include", *flags, f"repos/{self.repository}/{path}")
        finished = await run_gh(self.git, *words, stdin=stdin)
        head = HEAD.match(finished.output)
        status = int(head[1]) if head else 0
        if status == 401 or finished.code == NEEDS_LOGIN:
            raise SignedOut(f"`gh` is not signed in to {self.host}.", hint="Run `gh auth login`.")
        if head is None or status >= 500 or (status < 300 and finished.code):
            cause = f"{self.host} cannot be reached: {failure('gh api', finished).cause}"
            raise Offline(cause, hint="Check the connection.")
        lines = (line.partition(":") for line in head[2].decode(errors="replace").splitlines())
        headers = {name.lower(): value.strip() for name, _, value in lines}
        response = Response(status, headers, finished.output[head.end() :])
        if status >= 400:
            raise self._refusal(path, response)
        return response

    async def _get(self, path: str) -> Response:
        known = self.cache.get(path)
        response = await self.request(path, *(["--header", f"If-None-Match: {known.headers['etag']}"] if known else []))
        if known and response.status == 304:
            return known
        # A full page stays the same when another is added behind it, and its kept `link` would hide that one.
        if "etag" in response.headers and not _is_full_last_page(response):
            self.cache[path] = response
        else:
            self.cache.pop(path, None)
        return response

    def _refusal(self, path: str, response: Response) -> Exception:
        status, headers, body = response
        is_spent = headers.get("x-ratelimit-remaining") == "0"
        if status == 429 or (status == 403 and (is_spent or "retry-after" in headers)):
            limited = RateLimited(f"The rate limit of {self.host} is reached.", hint="Wait until it resets.")
            limited.wait = _number(headers.get("retry-after", ""))
            limited.until = _number(headers.get("x-ratelimit-reset", "")) if is_spent else 0
            return limited
        try:
            said = f": {msgspec.json.decode(body, type=_Refusal).message[:300]}"
        except msgspec.DecodeError:
            said = ""
        refused = Refused(
            f"{self.host} refused {self.repository}/{path.partition('?')[0]} ({status}{said}).",
            hint="Check the address, and that the account in `gh auth status` may see it.",
        )
        refused.http_status = status
        return refused

    def _decode(self, response: Response, shape: type[T]) -> T:
        try:
            return msgspec.json.decode(response.body, type=shape)
        except msgspec.DecodeError as error:
            cause = f"The answer from {self.host} is not GitHub's ({error})."
            raise Offline(cause, hint="Check the connection, and any proxy.") from None


def _is_full_last_page(response: Response) -> bool:
    try:
        rows = msgspec.json.decode(response.body, type=list[msgspec.Raw])
    except msgspec.DecodeError:  # an object, whose `total_count` changes with the list
        return False
    return len(rows) >= PAGE and 'rel="next"' not in response.headers.get("link", "")


def _number(text: str) -> float:
    return float(text) if text.isdecimal() else 0.0
