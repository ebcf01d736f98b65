"""Full-text search of titles, descriptions and comments."""

import re

from multica_local.model.records import Issue
from multica_local.store.database import Database

MOST_TERMS = 32
INDEXED = """
    SELECT {n} AS term, rowid AS hit, bm25(issues_text, 10, 1) AS score FROM issues_text WHERE issues_text MATCH ?
    UNION ALL SELECT {n}, issue_id, bm25(comments_text) / 4
        FROM comments_text JOIN comments ON comments.id = comments_text.rowid WHERE comments_text MATCH ?
"""
# Thai, Chinese and Japanese put no spaces between words, so the index cannot find one of theirs.
UNSPACED = re.compile("[\u0e00-\u0e7f\u3040-\u9fff]")
SCANNED = """
    SELECT {n} AS term, id AS hit, 0 AS score FROM issues WHERE instr(title || ' ' || description, ?)
    UNION ALL SELECT {n}, issue_id, 0 FROM comments WHERE instr(content, ?)
"""


def find(db: Database, words: str, named_id: int | None, limit: int, offset: int) -> tuple[list[Issue], int]:
    """The issues that hold every term somewhere, best first. A word also matches longer ones that start with it."""
    typed = re.findall(r'"([^"]+)"|([^\s"]+)', words.replace("\0", " "))
    terms = [(phrase or word, "" if phrase else "*") for phrase, word in typed if re.search(r"[^\W_]", phrase or word)]
    selects, values = [], []
    for number, (term, prefix) in enumerate(terms[:MOST_TERMS]):
        selects.append((SCANNED if UNSPACED.search(term) else INDEXED).format(n=number))
        values += [term if UNSPACED.search(term) else f'"{term}"{prefix}'] * 2
    if not selects:
        return [], 0
    hits = f"{' UNION ALL '.join(selects)} UNION ALL SELECT 0, ?, -1e9"
    best = f"SELECT hit, min(score) AS best FROM ({hits}) GROUP BY hit HAVING count(DISTINCT term) = {len(selects)}"
    source = f"issues JOIN ({best}) ON hit = id WHERE id > 0"
    found = db.all(Issue, f"{source} ORDER BY best, id DESC LIMIT ? OFFSET ?", *values, named_id, limit, offset)
    return found, db.value(f"SELECT count(*) FROM {source}", *values, named_id)
