"""The wheel, the install from git, and the release workflow."""

import subprocess

import pytest

from tests.packaging.artifacts import INSTALLS, ROOT, built
from tests.packaging.pages import check_a_run_and_its_pages
from tests.support import servers


@pytest.mark.parametrize("version", ["3.11", "3.13"])
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_install_runs_an_issue_and_serves_the_pages(process, repo, monkeypatch, source, version):
    programs = built(INSTALLS / f"{source}-{version}/bin")
    code = "import multica_local; print(multica_local.__file__)"
    origin = subprocess.check_output([programs / "python", "-c", code], cwd=repo, env=process.environ, text=True)
    assert origin.startswith(f"{programs.parent}/lib/python{version}/")
    monkeypatch.setattr(servers, "CLI", [programs / "multica-local"])
    check_a_run_and_its_pages(process.up())
    done = process.cli("run", "Once more.", cwd=repo)
    assert (done.returncode, "Written" in done.stdout) == (0, True)


def test_the_workflows_pass_actionlint():
    workflows = [ROOT / ".github/workflows/release.yml", ROOT / "examples/ci/agents.yml"]
    done = subprocess.run([built(INSTALLS / "actionlint"), *workflows], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "")
