"""A repository that keeps files in git-lfs, whose hooks we never run."""

import shutil
import socket

import pytest


@pytest.fixture(autouse=True)
def lfs(user_repo):
    if not (program := shutil.which("git-lfs")):
        pytest.skip("It takes git-lfs.")
    (user_repo.folder / "bin/git-lfs").symlink_to(program)
    user_repo.stand_in_for_gh()
    user_repo.sh(
        "git lfs install; git lfs track '*.bin'; echo old >old.bin; git add -A; git commit -qm 2;"
        f"git init -q --bare ../remote; git remote add origin file://{user_repo.folder}/remote; git push -q origin main"
    )


@pytest.mark.parametrize("storage", [None, "elsewhere"])
def test_a_pushed_branch_can_be_cloned_and_a_merged_one_has_its_files(user_repo, storage):
    if storage:
        user_repo.sh(f"mv .git/lfs .git/{storage}; git config lfs.storage {storage}")
    issue = user_repo.in_worktree(
        "grep -qx old old.bin; echo one >new.bin; git add .; git commit -qm 3; echo two >new.bin"
    )
    branch = user_repo.server.post(f"issues/{issue}/pr")["branch"]
    assert user_repo.sh(f"git show {branch}:new.bin").startswith("version https://git-lfs")
    clone = f"git clone -q -b {branch} file://{user_repo.folder}/remote ../clone; cd ../clone"
    assert user_repo.sh(f"{clone}; cat new.bin; git checkout -q HEAD^; cat new.bin") == "two\none"
    user_repo.merge(issue)
    assert user_repo.sh("cat new.bin; git status --porcelain") == "two"


def test_a_branch_is_not_pushed_without_its_files(user_repo):
    issue = user_repo.in_worktree("echo one >new.bin")
    user_repo.sh("rm -r ../remote/lfs; touch ../remote/lfs")
    assert "`git lfs` failed" in user_repo.refused(f"issues/{issue}/pr", "git_failed")
    assert user_repo.sh("git -C ../remote branch") == "* main"


def test_an_extension_that_the_repository_names_is_off(user_repo):
    run = user_repo.puppets.next(user_repo.create(mode="worktree"))
    for step in ("clean", "smudge"):
        user_repo.sh(f"git config lfs.extension.x.{step} 'tee {user_repo.folder}/ran'")
    user_repo.sh("echo one >new.bin", run.cwd)
    run.complete()
    user_repo.server.ended(run.task)
    assert not (user_repo.folder / "ran").exists()


@pytest.mark.parametrize(
    "settings",
    [
        "lfs.customtransfer.x.path {0}; put lfs.standaloneTransferAgent x; put lfs.url http://{1}",
        "credential.helper {0}; put lfs.http://{1}.access basic; put lfs.url http://{1}",
        "core.sshCommand {0}; put lfs.url ssh://{1}/repository",
    ],
)
def test_a_download_runs_nothing_that_a_working_file_names(user_repo, settings):
    (planted := user_repo.folder / "planted").write_text(f"#!/bin/sh\ntouch {user_repo.folder}/ran; exit 1\n")
    planted.chmod(0o755)
    user_repo.sh("git config include.path ../.gitconfig; git config lfs.transfer.maxRetries 1")
    issue = user_repo.in_worktree("echo absent >../../x; git lfs pointer --file ../../x >new.bin")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        lines = settings.format(planted, f"127.0.0.1:{closed.getsockname()[1]}")
        user_repo.run(f'put() {{ git config --file .gitconfig "$@"; }}; put {lines}')
        assert "smudge" in user_repo.refused(f"issues/{issue}/merge", "git_failed")
    assert not (user_repo.folder / "ran").exists()
    user_repo.sh("git lfs fetch origin $(git branch --format='%(refname)' | grep -v /main$) </dev/null || true")
    assert (user_repo.folder / "ran").exists()
