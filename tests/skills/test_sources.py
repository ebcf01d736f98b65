"""Folders, zips and repositories: those that people have, and those that must be refused."""

import stat
import threading
import zipfile
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import pytest

from multica_local.config.skill_sources import Source, parse_source
from multica_local.model.errors import Invalid
from tests.skills.builders import READER, add, archive, files_in, folder, refusal, text

SECRET = "hunter2hunter2"


def only(server, source):
    [skill] = add(server, source)
    return skill["name"], files_in(skill["path"])


@pytest.fixture
def web(tmp_path, monkeypatch):
    """Serves a folder, and asks for a password for any repository."""

    class Handler(SimpleHTTPRequestHandler):
        def do_GET(self):
            return self.send_error(401) if ".git/" in self.path else super().do_GET()

    monkeypatch.setenv("no_proxy", "*")
    with HTTPServer(("127.0.0.1", 0), partial(Handler, directory=tmp_path)) as site:
        threading.Thread(target=site.serve_forever, args=(0.01,)).start()
        yield f"http://127.0.0.1:{site.server_port}"
        site.shutdown()


@pytest.mark.parametrize(
    "files",
    [
        {"SKILL.md": text(), "docs/é.md": ""},
        {"t/": "", "t/SKILL.md": text(), "t/docs/é.md": "", "t/.DS_Store": "", "__MACOSX/t/._SKILL.md": "\0"},
        {"t\\": "", "t\\Skill.MD": text(), "t\\docs\\é.md": ""},
        {"./": "", "./repo-main/README.md": "", "./repo-main/t/skill.md": text(), "./repo-main/t/docs/é.md": ""},
    ],
    ids=["flat", "macOS", "Windows", "GitHub"],
)
def test_a_zip_gives_the_same_skill_wherever_it_was_made(server, tmp_path, files):
    assert only(server, archive(tmp_path / "any.zip", files)) == ("tidy", ["SKILL.md", "docs/é.md"])


def link():
    member = zipfile.ZipInfo("link")
    member.external_attr = (stat.S_IFLNK | 0o777) << 16
    return member


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({"../out": ""}, "leads outside"),
        ({"a/../../out": ""}, "leads outside"),
        ({"..\\out": ""}, "leads outside"),
        ({"C:\\out": ""}, "leads outside"),
        ({link(): ".."}, "is a link"),
        ({"a": "", "a/b": ""}, "has the name of another file"),
        ({"d/" * 21 + "file": ""}, "nested over 20 deep"),
        (dict.fromkeys(map(str, range(10_000)), ""), "over 10,000 files"),
        ({f"{number}{'n' * 60_000}": "" for number in range(80)}, "lists too many files"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_zip_is_refused(server, tmp_path, files, words):
    assert words in refusal(server, archive(tmp_path / "bad.zip", {"SKILL.md": text(), **files}))


def test_a_zip_cannot_write_to_an_absolute_path(server, tmp_path):
    bad = archive(tmp_path / "bad.zip", {"SKILL.md": text(), str(tmp_path / "out"): ""})
    assert ("leads outside" in refusal(server, bad), (tmp_path / "out").exists()) == (True, False)


def test_a_bomb_is_refused_whether_or_not_it_admits_its_size(server, tmp_path):
    size = 101 << 20
    bomb = archive(tmp_path / "bomb.zip", {"SKILL.md": text(), "zeros": bytes(size)})
    assert "over 100 MiB" in refusal(server, bomb)
    bomb.write_bytes(bomb.read_bytes().replace(size.to_bytes(4, "little"), (9).to_bytes(4, "little")))
    assert "not a zip that can be read" in refusal(server, bomb)
    assert "other than deflate" in refusal(server, archive(bomb, {"SKILL.md": text()}, zipfile.ZIP_BZIP2))


def test_what_is_no_skill_is_refused(server, tmp_path):
    source = folder(tmp_path / "notes", {"notes.txt": "Not a zip."})
    assert "has no SKILL.md" in refusal(server, source)
    assert "not a zip" in refusal(server, source / "notes.txt")
    assert "no folder or zip" in refusal(server, "github.com/owner/repo")
    with open(folder(source) / "large", "wb") as file:
        file.truncate(101 << 20)
    assert "over 100 MiB" in refusal(server, source)


def test_a_skill_may_hold_another_and_may_appear_twice(server, tmp_path):
    source = folder(tmp_path / "s", {"a/SKILL.md": text(), "a/example/SKILL.md": "", "b/SKILL.md": text()})
    assert only(server, source) == ("tidy", ["SKILL.md", "example/SKILL.md"])
    [skill] = add(server, folder(source, {"b/SKILL.md": text(body="No.")}))
    assert (
        "two skills called tidy, in a and b" in skill["left_out"][0],
        "example/SKILL.md" in files_in(skill["path"]),
    ) == (True, True)


def test_a_link_that_leads_outside_costs_only_its_own_skill(server, tmp_path):
    source = folder(tmp_path / "s", {"a/SKILL.md": text("a"), "b/SKILL.md": text("b")})
    for link in ("b/key", "linked"):
        (source / link).symlink_to(tmp_path)
    [skill] = add(server, source)
    assert (skill["name"], len(skill["left_out"])) == ("a", 2)
    assert "'b/key' is a link" in refusal(server, source, name="b")


@pytest.mark.parametrize("by_git", [False, True])
def test_a_link_is_followed_inside_its_source_and_refused_outside(server, remote, tmp_path, by_git):
    source = remote.url if by_git else remote.path
    folder(remote.path, {"tidy/SKILL.md": text(), "common/style.md": "Plain."})
    for name, target in {"style": "../common", "loop": ".", "self": "self", "dangling": "nothing"}.items():
        (remote.path / "tidy" / name).symlink_to(target)
    remote.commit({})
    assert only(server, source) == ("tidy", ["SKILL.md", "style/style.md"])
    for target in (folder(tmp_path / "private", {"key": SECRET}) / "key", "../../private", "../.git/config"):
        (remote.path / "tidy/key").symlink_to(target)
        remote.commit({})
        assert "'tidy/key' is a link that leads outside" in refusal(server, source)
        (remote.path / "tidy/key").unlink()


def test_a_repository_is_read_at_a_branch_a_tag_or_a_commit_and_in_a_folder(server, remote):
    first = remote.commit({"a/b/SKILL.md": "Old.", "other/SKILL.md": "Other."})
    remote.git("tag", "-am", "One", "v1")
    remote.git("branch", "release/1")
    last = remote.commit({"a/b/SKILL.md": "New."})
    for ref, commit in {"v1": first, "release/1": first, first: first, "": last}.items():
        [skill] = add(server, f"{remote.url}#{ref}:a/b/")
        assert (skill["name"], skill["commit"]) == ("b", commit)
        assert skill["description"] == ("Old." if commit == first else "New.")
        server.call("DELETE", "skills/b")
    assert "couldn't find remote ref v2" in refusal(server, f"{remote.url}#v2")
    assert "has no folder a/c" in refusal(server, f"{remote.url}#main:a/c")
    assert "Check the URL" in refusal(server, f"{remote.url}-not")


def test_a_tiny_repository_of_a_billion_files_is_refused(server, remote):
    entry = f"100644 blob {remote.git('hash-object', '-w', '--stdin', stdin='')}"
    for _ in range(9):
        tree = remote.git("mktree", stdin="".join(f"{entry}\t{number}\n" for number in range(10)))
        entry = f"040000 tree {tree}"
    remote.git("update-ref", "HEAD", remote.git("commit-tree", "-m", "Many", tree))
    assert "over 10,000 files" in refusal(server, remote.url)


def test_a_zip_is_downloaded(server, web, tmp_path):
    assert "404" in refusal(server, f"{web}/tidy.zip")
    archive(tmp_path / "tidy.zip", {"SKILL.md": text()})
    assert only(server, f"{web}/tidy.zip") == ("tidy", ["SKILL.md"])


def test_git_asks_for_no_password_and_shows_none(stopped, web, tmp_path):
    asker = folder(tmp_path, {"ask": f"#!/bin/sh\ntouch {tmp_path}/asked\n"}) / "ask"
    asker.chmod(0o755)
    rewrite = f'[url "{web.replace("//", f"//{SECRET}@")}"]\ninsteadOf = {web}\n'
    folder(tmp_path / "user", {".gitconfig": f"[core]\naskPass = {asker}\n{rewrite}"})
    stopped.environ["SSH_ASKPASS"] = str(asker)
    error = refusal(stopped.up(), f"{web}/private.git")
    assert ("prompts disabled" in error, SECRET in error, (tmp_path / "asked").exists()) == (True, False, False)


def test_a_credential_in_a_url_is_neither_stored_nor_shown(server, web):
    url = web.replace("//", f"//me:{SECRET}@") + "/private.git"
    server.configure(agents={"a": {**READER, "skills": [url]}})
    for said in (server.cli("skill", "add", url).stderr, refusal(server, url), str(server.get("status"))):
        assert ("credential helper" in said, SECRET in said) == (True, False)
    stored = [name for name in files_in(server.home.root) if SECRET.encode() in (server.home.root / name).read_bytes()]
    assert stored == ["multica.toml"]


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("git@host:me/r.git#v1:a", ("git", "git@host:me/r.git", "v1", "a")),
        ("ssh://git@host:22/r", ("git", "ssh://git@host:22/r")),
        (" HTTPS://host:8443/@me/r/\n", ("git", "https://host:8443/@me/r")),
        ("https://github.com/me/r/tree/main/a%20b/", ("git", "https://github.com/me/r", "main", "a b")),
        ("https://github.com/me/r/blob/v1/a/SKILL.md", ("git", "https://github.com/me/r", "v1", "a")),
        ("https://host/g/r/-/tree/main", ("git", "https://host/g/r", "main")),
        ("https://github.com/me/r/archive/main.zip", ("download", "https://github.com/me/r/archive/main.zip")),
        ("bare.git#v1", ("git", "/base/bare.git", "v1")),
        ("file:///a%20b.zip", ("path", "/a b.zip")),
        ("./c#/what?/me@work", ("path", "/base/c#/what?/me@work")),
    ],
)
def test_a_source_is_understood_and_reads_back_the_same(typed, meant):
    source = parse_source(typed, Path("/base"))
    assert source == Source(*meant) == parse_source(str(source), Path("/"))


@pytest.mark.parametrize(
    "typed",
    [
        *("", "a\0b", "--upload-pack=x.git", "ext::x", "ext://x", "ssh://-oX/r", "git@-oX:r", "git@host:-x"),
        *("https://host/r#--depth=1", "https://host/r#main:../x", "https://host/r#a b"),
        *(f"https://{SECRET}@host/r", f"ssh://me:{SECRET}@host/r", f"https://host/a.zip?token={SECRET}"),
        *(f"me:{SECRET}@host:r", f"https://me:{SECRET}/#@host/r", f"git+https://me:{SECRET}@host/r"),
    ],
)
def test_a_source_cannot_be_an_option_a_command_or_a_secret(typed):
    with pytest.raises(Invalid) as refused:
        parse_source(typed, Path("/base"))
    assert SECRET not in str(refused.value)
