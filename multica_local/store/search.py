"""Full-text search of titles, descriptions and comments."""

import re
from collections.abc import Iterator, Mapping

from multica_local.store.database import Database

MOST_TERMS = 32
RECENT = 400  # issues, which are searched first: for a common word they hold enough
IN_RANGE = "rowid BETWEEN :low << 32 AND :high << 32 | 0xFFFFFFFF"
IN_TITLE = "'title: ' || "
HITS = f"SELECT rowid >> 32 FROM {{0}}_text WHERE {{0}}_text MATCH {{1}} AND {IN_RANGE}"
# Thai, Chinese and Japanese put no spaces between words, so the index cannot find one of theirs.
UNSPACED = re.compile("[\u0e00-\u0e7f\u3040-\u9fff]")


def find(db: Database, words: str, filters: Mapping[str, object], enough: int) -> list[int]:
    """The issues that hold every term: first in their title, then anywhere, and each group newest first.

    A word also matches longer ones that start with it. Of `filters`, each condition whose value is set must hold.
    """
    typed = re.findall(r'"([^"]+)"|([^\s"]+)', words.replace("\0", " "))
    terms = [(phrase or word, "" if phrase else "*") for phrase, word in typed if re.search(r"[^\W_]", phrase or word)]
    values: dict[str, object] = {}
    in_title, anywhere = [], []
    for number, (term, prefix) in enumerate(terms[:MOST_TERMS]):
        name = f":term{number}"
        if UNSPACED.search(term):
            values[name[1:]] = term
            in_title.append(f"instr(title, {name})")
            said = f"SELECT 1 FROM comments WHERE issue_id = issues.id AND instr(content, {name})"
            anywhere.append(f"(instr(title || ' ' || description, {name}) OR EXISTS ({said}))")
        else:
            values[name[1:]] = f'"{term}"{prefix}'
            in_title.append(f"id IN ({HITS.format('issues', IN_TITLE + name)})")
            anywhere.append(f"(+id IN ({HITS.format('issues', name)}) OR +id IN ({HITS.format('comments', name)}))")
    chosen = {f"filter{number}": pair for number, pair in enumerate(filters.items()) if pair[1] is not None}
    values |= {name: value for name, (_, value) in chosen.items()}
    conditions = [condition.replace("?", f":{name}") for name, (condition, _) in chosen.items()]
    found: dict[int, None] = {}
    for tier in (in_title, anywhere) if terms else ():
        sql = f"SELECT id FROM issues WHERE id BETWEEN :low AND :high AND {' AND '.join([*tier, *conditions])}"
        for low, high in _ranges(db):
            if len(found) < enough:
                bounds = {"low": low, "high": high, "enough": enough}
                found |= {row[0]: None for row in db.execute(f"{sql} ORDER BY id DESC LIMIT :enough", values | bounds)}
    return list(found)[:enough]


def _ranges(db: Database) -> Iterator[tuple[int, int]]:
    newest = max(0, db.value("SELECT max(id) FROM issues") or 0)
    yield max(1, newest - RECENT + 1), newest
    if newest > RECENT:
        yield 1, newest - RECENT
