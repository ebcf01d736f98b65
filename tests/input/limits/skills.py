"""The limits on skills and their archives."""

import zipfile

from multica_local.config import skill_sources
from multica_local.git import shallow_fetch
from multica_local.skills import document, source_files
from tests.input.limits.harness import LimitTable
from tests.skills.builders import Remote

(limit,) = PARTS = (LimitTable("Skills"),)
TEXT = b"Write notes."


def zipped(server, files):
    with zipfile.ZipFile(server.folder / "notes.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in {"SKILL.md": TEXT, **files}.items():
            archive.writestr(name, content)
    return {"source": str(server.folder / "notes.zip")}


def takes(server, complaint, files):
    return server.start().takes(complaint, "POST", "skills", zipped(server, files))


def is_whole(server, key, size):
    (skill,) = server.start().post("skills", **zipped(server, {"SKILL.md": f"---\n{key}: {'x' * size}\n---\nNotes."}))
    return len(skill[key]) == size


@limit("A source's path or URL", skill_sources.LONGEST_SOURCE)
def _(server, size):
    return server.start().takes("4,096", "POST", "skills", {"source": zipped(server, {})["source"].rjust(size, "/")})


@limit("The download of a repository's commit", shallow_fetch.MAX_DOWNLOAD, slack=1 << 20)
def _(server, size):
    remote = Remote(server.folder / "remote", server.environ)
    remote.git("config", "core.compression", "0")
    remote.commit({"notes/SKILL.md": TEXT, "one": bytes(size // 2), "two": b"2" * (size // 2)})
    return server.start().takes("download of over 100 MiB", "POST", "skills", {"source": f"{remote.url}#:notes"})


@limit("A source, or its `FOLDER`, unpacked", source_files.MAX_BYTES)
def _(server, size):
    return takes(server, "100 MiB", {"zeros": bytes(size - len(TEXT))})


@limit("Its files and folders", source_files.MAX_FILES)
def _(server, size):
    return takes(server, "10,000 files", dict.fromkeys(map(str, range(size - 1)), b""))


@limit("Its nesting", source_files.MAX_DEPTH)
def _(server, size):
    return takes(server, "20 deep", {"a/" * size + "file": b""})


@limit("A zip's list of files", source_files.MAX_ZIP_INDEX, slack=60_000)
def _(server, size):
    members = [zipfile.ZipInfo(str(number)) for number in range(size // 50_000)]
    for member in members:
        member.comment = b"x" * 49_950
    return takes(server, "too many files", dict.fromkeys(members, b""))


@limit("A `SKILL.md`", document.MAX_BYTES)
def _(server, size):
    return takes(server, "1 MiB", {"SKILL.md": TEXT.rjust(size, b"\n")})


@limit("Its front matter", document.MAX_FRONT_MATTER)
def _(server, size):
    return takes(server, "16 KiB", {"SKILL.md": "---\ndescription: x".ljust(size, "\n") + "---\n"})


@limit("Its `name`", document.LONGEST_NAME)
def _(server, size):
    return is_whole(server, "name", size)


@limit("Its `description`", document.LONGEST_DESCRIPTION)
def _(server, size):
    return is_whole(server, "description", size)
