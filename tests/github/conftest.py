"""A mock of GitHub, and a repository that is cloned from it."""

import shutil
from contextlib import closing

import pytest

from tests.github.mock_api import HOST, REPOSITORY, MockGitHub
from tests.review.conftest import git_environment  # noqa: F401
from tests.review.user_repo import UserRepo


@pytest.fixture(autouse=True)
def github(environ, tmp_path):
    if not shutil.which("gh"):
        pytest.skip("It needs the GitHub CLI.")
    with closing(MockGitHub(tmp_path)) as github:
        github.set_up(environ)
        yield github


def cloned(server, puppets, folder):
    work = UserRepo(server, puppets, folder)
    work.sh(f"git remote add origin git@{HOST}:{REPOSITORY}.git; git push -qu origin main")
    work.project()
    return work


@pytest.fixture
def work(server, puppets, tmp_path):
    return cloned(server, puppets, tmp_path)


@pytest.fixture
def crashable(process, puppets, tmp_path):
    return cloned(process.up(), puppets, tmp_path)
