"""The search indexes: two of words, and one of any three characters, for text in a script that has no spaces.

The triggers are our own: those of `enable_fts` would index an issue again at each change of its status.
The high half of a rowid is the issue's id, so that a search needs no join and can look at a range of issues.
"""

from sqlite_utils import Database

OPTIONS = "content = '', columnsize = 0"


def apply(db: Database) -> None:
    db.executescript(f"""
    CREATE VIRTUAL TABLE unspaced_text USING fts5(text, {OPTIONS}, tokenize = 'trigram');
    CREATE VIRTUAL TABLE unspaced_trigrams USING fts5vocab(unspaced_text, 'row');
    """)
    _index(db, "issues", ["title", "description"], issue="id", low_half="0")
    _index(db, "comments", ["content"], issue="issue_id", low_half="{row}.id")


def _index(db: Database, table: str, columns: list[str], issue: str, low_half: str) -> None:
    names, cells = ", ".join(columns), [f"{{row}}.{column}" for column in columns]
    rowid = f"{{row}}.{issue} << 32 | {low_half}"
    text = " || ".join(f"{cell} || '  '" for cell in cells)  # so that a trigram starts at every character
    unspaced = f"{text} WHERE {text} GLOB '*[\u0e00-\u0e7f\u3040-\u9fff]*'"
    add = f"""INSERT INTO {table}_text (rowid, {names}) VALUES ({rowid}, {", ".join(cells)});
        INSERT INTO unspaced_text (rowid, text) SELECT {rowid}, {unspaced};""".format(row="new")
    drop = f"""INSERT INTO {table}_text ({table}_text, rowid, {names}) VALUES ('delete', {rowid}, {", ".join(cells)});
        INSERT INTO unspaced_text (unspaced_text, rowid, text) SELECT 'delete', {rowid}, {unspaced};""".format(
        row="old"
    )
    db.executescript(f"""
    CREATE VIRTUAL TABLE {table}_text USING fts5({names}, {OPTIONS}, tokenize = 'unicode61 remove_diacritics 2');
    CREATE TRIGGER {table}_indexed AFTER INSERT ON {table} WHEN new.{issue} > 0 BEGIN {add} END;
    CREATE TRIGGER {table}_unindexed AFTER DELETE ON {table} WHEN old.{issue} > 0 BEGIN {drop} END;
    CREATE TRIGGER {table}_reindexed AFTER UPDATE OF {names} ON {table} WHEN old.{issue} > 0 BEGIN {drop} {add} END;
    """)
