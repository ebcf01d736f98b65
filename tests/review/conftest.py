"""A user's repository, and servers that work in it."""

import shutil

import pytest

from tests.review.user_repo import UserRepo

MORE_PROGRAMS = "basename cp dirname ln mkfifo mv rmdir sed tee test uname wc"


@pytest.fixture(autouse=True)
def git_environment(environ, tmp_path):
    for name in MORE_PROGRAMS.split():
        (tmp_path / "bin" / name).unlink(missing_ok=True)
        (tmp_path / "bin" / name).symlink_to(shutil.which(name))
    (tmp_path / "user/.gitconfig").write_text(
        '[user]\nname = Ada\nemail = ada@example.com\n[init]\ndefaultBranch = main\n[protocol "file"]\nallow = always\n'
    )


@pytest.fixture
def user_repo(server, puppets, tmp_path):
    return UserRepo(server, puppets, tmp_path)


@pytest.fixture
def crashable(process, puppets, tmp_path):
    return UserRepo(process, puppets, tmp_path)
