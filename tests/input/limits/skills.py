import zipfile

from multica_local.config import skill_sources
from multica_local.git import shallow_fetch
from multica_local.skills import document, source_files
from tests.input.limits.harness import Part
from tests.skills.builders import Remote

(limit,) = PARTS = (Part("Skills"),)
TEXT = b"Write notes."


def zipped(lab, files):
    with zipfile.ZipFile(lab.folder / "notes.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in {"SKILL.md": TEXT, **files}.items():
            archive.writestr(name, content)
    return {"source": str(lab.folder / "notes.zip")}


def takes(lab, complaint, files):
    return lab.start().takes(complaint, "POST", "skills", zipped(lab, files))


def is_whole(lab, key, size):
    (skill,) = lab.start().post("skills", **zipped(lab, {"SKILL.md": f"---\n{key}: {'x' * size}\n---\nNotes."}))
    return len(skill[key]) == size


@limit("A source's path or URL", skill_sources.LONGEST_SOURCE)
def _(lab, size):
    return lab.start().takes("4,096", "POST", "skills", {"source": zipped(lab, {})["source"].rjust(size, "/")})


@limit("The download of a repository's commit", shallow_fetch.MAX_DOWNLOAD, slack=1 << 20)
def _(lab, size):
    remote = Remote(lab.folder / "remote", lab.environ)
    remote.git("config", "core.compression", "0")
    remote.commit({"notes/SKILL.md": TEXT, "one": bytes(size // 2), "two": b"2" * (size // 2)})
    return lab.start().takes("download of over 100 MiB", "POST", "skills", {"source": f"{remote.url}#:notes"})


@limit("A source, or its `FOLDER`, unpacked", source_files.MAX_BYTES)
def _(lab, size):
    return takes(lab, "100 MiB", {"zeros": bytes(size - len(TEXT))})


@limit("Its files and folders", source_files.MAX_FILES)
def _(lab, size):
    return takes(lab, "10,000 files", dict.fromkeys(map(str, range(size - 1)), b""))


@limit("Its nesting", source_files.MAX_DEPTH)
def _(lab, size):
    return takes(lab, "20 deep", {"a/" * size + "file": b""})


@limit("A zip's list of files", source_files.MAX_ZIP_INDEX, slack=60_000)
def _(lab, size):
    members = [zipfile.ZipInfo(str(number)) for number in range(size // 50_000)]
    for member in members:
        member.comment = b"x" * 49_950
    return takes(lab, "too many files", dict.fromkeys(members, b""))


@limit("A `SKILL.md`", document.MAX_BYTES)
def _(lab, size):
    return takes(lab, "1 MiB", {"SKILL.md": TEXT.rjust(size, b"\n")})


@limit("Its front matter", document.MAX_FRONT_MATTER)
def _(lab, size):
    return takes(lab, "16 KiB", {"SKILL.md": "---\ndescription: x".ljust(size, "\n") + "---\n"})


@limit("Its `name`", document.LONGEST_NAME)
def _(lab, size):
    return is_whole(lab, "name", size)


@limit("Its `description`", document.LONGEST_DESCRIPTION)
def _(lab, size):
    return is_whole(lab, "description", size)
