"""The limits on diffs and their pages."""

import sys

import anyio

from multica_local.git import command, diff_lines, diffs, ignored_copies, scratch_repository, snapshots
from multica_local.git.command import Git
from multica_local.process.marks import new_mark
from multica_local.server.pages import diff_parts, highlighting
from tests.input.limits.autopilots import fill
from tests.input.limits.harness import LimitTable, passes
from tests.review.user_repo import UserRepo

limit, of_pages = PARTS = LimitTable("Diffs"), LimitTable("Pages")


def change(server, files, uncommitted=0):
    """A run writes `files`, a Python expression for their texts by name."""
    repo = UserRepo(server, None, server.folder).repo
    fill(repo / "mine", uncommitted)
    code = f"import pathlib\nfor name, text in ({files}).items(): pathlib.Path(f'new{{name}}').write_text(text)"
    server.start({"provider": "command", "command": [sys.executable, "-c", code]})
    server.settled(server.create(directory=repo))
    return server.ended("T-1")


def files_of(server, files, query=""):
    change(server, files)
    return server.get(f"tasks/T-1/diff{query}")["files"]


def page_of(server, files):
    change(server, files)
    with server._response("GET", "/tasks/T-1/diff/files") as response:
        assert response.status == 200
        return response.read().decode()


def all_shown(files):
    assert all(file["too_large"] != bool(file["hunks"]) for file in files)
    return not any(file["too_large"] for file in files)


@limit("The uncommitted files before a run", snapshots.MOST_UNCOMMITTED)
def _(server, size):
    task = change(server, "{1: 'x'}", uncommitted=size)
    assert task["status"] == "completed"
    assert task["diffstat"] or "Over 20,000 files" in str(server.messages("T-1"))
    return bool(task["diffstat"])


@limit("A changed file", scratch_repository.LARGEST_FILE)
def _(server, size):
    (file,) = files_of(server, f"{{1: chr(0) * {size}}}")
    return file["note"] != diffs.NO_COPY


def kept_of_ignored(server, texts):
    """A run deletes ignored files with these texts. Gives how many are kept."""
    repo = UserRepo(server, None, server.folder).repo
    (repo / ".git/info/exclude").write_text("*.local")
    for number, text in enumerate(texts):
        (repo / f"{number}.local").write_text(text)
    server.start({"provider": "command", "command": ["sh", "-c", "rm *.local"]})
    server.settled(server.create(directory=repo))
    return len([*server.home.kept.rglob("*.local")])


@limit("An ignored text file that undo puts back", ignored_copies.LARGEST)
def _(server, size):
    return kept_of_ignored(server, ["x" * size]) == 1


@limit("Such files, in folders that git tracks", ignored_copies.MOST)
def _(server, size):
    return kept_of_ignored(server, ["x"] * size) == size


@limit("The files listed", diffs.MOST_FILES)
def _(server, size):
    listed = len(files_of(server, f"dict.fromkeys(range({size}), 'x')"))
    assert (listed, server.task("T-1")["diffstat"]["files"]) == (diffs.MOST_FILES, size)
    return listed == size


@limit("The changed lines of a file", diffs.LINES_A_FILE)
def _(server, size):
    return all_shown(files_of(server, f"{{1: 'x\\n' * {size}}}"))


@limit("The changed lines of all files", diffs.LINES_IN_ALL)
def _(server, size):
    return all_shown(files_of(server, f"{{n: 'x\\n' * min(1000, {size} - n) for n in range(0, {size}, 1000)}}"))


@limit("The text of all changes", diffs.PATCH_BYTES, slack=1000)
def _(server, size):
    return all_shown(files_of(server, f"{{1: 'x' * {size}}}"))


@limit("The changed lines of a file asked for by path", diffs.LINES_ALONE)
def _(server, size):
    return all_shown(files_of(server, f"{{1: 'x\\n' * {size}}}", "?path=new1"))


@limit("A line", diff_lines.LONGEST_LINE)
def _(server, size):
    (file,) = files_of(server, f"{{1: 'x' * {size}}}")
    return file["hunks"][0]["lines"][0]["text"] == "x" * size


@limit("All that a git command prints", command.MOST_OUTPUT)
def _(server, size):
    git = Git.of(new_mark(), server.environ).with_settings({"alias.flood": f"!head -c {size} /dev/zero"})

    async def read():
        assert len(await git.run("flood")) == size

    return passes("printed over 256 MiB", anyio.run, read)


@of_pages("The lines of context opened at once", diff_parts.MOST_EXPANDED)
def _(server, size):
    (file,) = files_of(server, f"{{1: 'x\\n' * {size}}}")
    gap = f"workspace=1&path=x&blob={file['new_id']}&first=1&start=1&count={size}"
    with server._response("GET", f"/diff/context?{gap}") as response:
        page = response.read().decode()
    assert page.count('class="context"') == diff_parts.MOST_EXPANDED
    return 'class="gap"' not in page


@limit("The files marked as viewed at once", 3000)
def _(server, size):
    issue = server.start().create(None)
    return server.request("POST", f"issues/{issue}/viewed", {"files": [*map(str, range(size))]})[0] == 204


def is_coloured(server, lines):
    """`lines` is a Python expression for the lengths of a file's lines, each a comment."""
    page = page_of(server, f"{{'.py': ''.join('#' * length + '\\n' for length in {lines})}}")
    assert "###" in page
    return '<span class="c">' in page


@of_pages("The coloured text of the files that load together", highlighting.CHARACTERS_AT_ONCE)
def _(server, size):
    return is_coloured(server, f"(min(100, {size} - n) for n in range(0, {size}, 100))")


@of_pages("A coloured line", highlighting.LONGEST_LINE)
def _(server, size):
    return is_coloured(server, [size])
