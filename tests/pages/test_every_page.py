"""What holds for every page: it is accessible, fits the screen, and loads little."""

import pytest
from axe_playwright_python.sync_playwright import Axe

from multica_local.server.pages.assets import WEBUI
from tests.pages.browser_helpers import loaded
from tests.pages.sample_data import EVERYWHERE, fill_with_sample_data

IS_WHOLE = "element => element.clientWidth > 0 && element.scrollWidth <= element.clientWidth"
SIDEWAYS = "[document.documentElement, document.querySelector('#content')].some(e => e.scrollWidth > e.clientWidth)"


def faults(page, path):
    assert page.goto(path).status == 200, path
    loaded(page)
    found = Axe().run(page).response["violations"]
    serious = [each for each in found if each["impact"] in ("serious", "critical")]
    yield from ((path, each["id"], node["html"][:200]) for each in serious for node in each["nodes"])
    if page.evaluate(SIDEWAYS):
        yield path, "scrolls sideways"


@pytest.mark.parametrize(("theme", "width"), [("light", 1440), ("dark", 375)])
def test_each_full_page_is_accessible_and_fits(server, visit, puppets, tmp_path, theme, width):
    paths = fill_with_sample_data(server, puppets, tmp_path / "code")
    page = visit(server, color_scheme=theme, viewport={"width": width, "height": 800})
    assert [fault for path in paths for fault in faults(page, path)] == []


def test_each_empty_page_is_accessible_and_fits(stopped, visit):
    stopped.configure(agents={})
    page = visit(stopped.up())
    assert [fault for path in EVERYWHERE for fault in faults(page, path)] == []


def test_styles_and_scripts_are_under_100_kb_and_a_diff_adds_under_50():
    of_diffs = sum(path.stat().st_size for path in (WEBUI / "static").glob("diff*"))
    assert sum(path.stat().st_size for path in (WEBUI / "static").iterdir()) - of_diffs < 100_000
    assert of_diffs < 50_000
