"""Searches and reports agree with a plain reading of months of rows."""

import shlex
import sqlite3
from contextlib import closing
from random import Random
from urllib.parse import quote

import pytest

from multica_local.store import search
from tests.bench.seed_data import stock


@pytest.fixture
def db(stopped):
    stock(stopped.home.database, 500, seed=1, tasks_each=2, messages_each=0)
    with closing(sqlite3.connect(stopped.up().home.database)) as db:
        yield db


def test_search_finds_titles_first_and_pages_through_old_issues(stopped, db):
    sql = """SELECT number, title, title || ' ' || description || ' ' ||
        (SELECT group_concat(content, ' ') FROM comments WHERE issue_id = issues.id)
        FROM issues WHERE kind = 'issue' AND status = 'done' ORDER BY number DESC"""
    rows, words = db.execute(sql).fetchall(), {"parser", "retry"}
    expected = [*dict.fromkeys(f"MUL-{row[0]}" for part in (1, 2) for row in rows if words <= set(row[part].split()))]
    pages = [stopped.get(f"issues/search?q=parser+retry&status=done&offset={start}") for start in range(0, 500, 100)]
    assert [issue["id"] for page in pages for issue in page["issues"]] == expected
    assert (pages[0]["total"], pages[-1]["total"]) == (200, len(expected))


@pytest.mark.parametrize("words", ["the {}", "{} retr", "THE {} fix", '{} "the test"', "he {}", "the test"])
def test_search_finds_a_rare_word_beside_a_common_one(stopped, db, words):
    sql = """SELECT number, title || ' | ' || description || ' | ' ||
        (SELECT group_concat(content, ' | ') FROM comments WHERE issue_id = issues.id)
        FROM issues WHERE kind = 'issue'"""
    texts = dict(db.execute(sql))
    words = words.format(next(word for word in texts[1].split() if word.startswith("w")))
    terms = [f" {term}{' ' * (' ' in term)}" for term in shlex.split(words.lower())]
    found = stopped.get(f"issues/search?limit=1000&q={quote(words)}")["issues"]
    assert {issue["id"] for issue in found} == {
        f"MUL-{issue}" for issue, text in texts.items() if all(term in f" {text} " for term in terms)
    }
    assert bool(found) != words.startswith("he")


def test_the_usage_report_is_the_sum_of_the_tasks(stopped, db):
    sql = "SELECT count(*), sum(status = 'failed'), sum(input_tokens), sum(cost_usd) FROM tasks"
    total = stopped.get("usage?since=2000-01-01")["total"]
    assert [total[key] for key in ("runs", "failed", "input_tokens", "cost_usd")] == pytest.approx(
        db.execute(sql).fetchone()
    )
    sql = "SELECT failure_reason, count(*) FROM tasks WHERE status = 'failed' GROUP BY 1"
    assert total["failures"] == dict(db.execute(sql))


@pytest.mark.parametrize("most_trigrams", [2, 200])
def test_search_finds_any_run_of_characters_in_a_script_with_no_spaces(server, monkeypatch, most_trigrams):
    monkeypatch.setattr(search, "MOST_TRIGRAMS", most_trigrams)
    chance, texts = Random(1), {}

    def words(length, alphabet='修复登录页面カナกข"a'):
        return "".join(chance.choices(alphabet, k=length))

    for _ in range(12):
        issue = server.create(None, words(4), description=(description := words(5)))
        title = server.update(issue, title=words(4))["title"]
        texts[issue] = [title, description, server.comment(issue, words(6))["content"]]
    server.call("DELETE", f"issues/{texts.popitem()[0]}")
    for typed in (words(chance.randint(1, 4), "修复登录页面カナกข") for _ in range(100)):
        found = {issue["id"] for issue in server.get(f"issues/search?q={quote(typed)}")["issues"]}
        assert found == {issue for issue, held in texts.items() if any(typed in text for text in held)}, typed
