"""Full-text search of titles, descriptions and comments."""

import re

from multica_local.model.records import Issue
from multica_local.store.database import Database

MOST_TERMS = 32
MATCHES = """(
    SELECT rowid AS hit, bm25(issues_text, 10, 1) AS score FROM issues_text WHERE issues_text MATCH ?
    UNION ALL SELECT issue_id, bm25(comments_text) / 4
        FROM comments_text JOIN comments ON comments.id = comments_text.rowid WHERE comments_text MATCH ?
    UNION ALL SELECT ?, -1e9
)"""


def find(db: Database, words: str, named_id: int | None, limit: int, offset: int) -> tuple[list[Issue], int]:
    """Best first. Each word matches as the start of one, and words in double quotes as a phrase."""
    terms = re.findall(r'"([^"]+)"|([^\s"]+)', words.replace("\0", " "))[:MOST_TERMS]
    query = " ".join(f'"{phrase}"' if phrase else f'"{word}"*' for phrase, word in terms) or '""'
    source = f"issues JOIN (SELECT hit, min(score) AS best FROM {MATCHES} GROUP BY hit) ON hit = id WHERE id > 0"
    found = db.all(Issue, f"{source} ORDER BY best, id DESC LIMIT ? OFFSET ?", query, query, named_id, limit, offset)
    return found, db.value(f"SELECT count(*) FROM {source}", query, query, named_id)
