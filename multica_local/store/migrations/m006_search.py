"""The search index.

Its triggers are our own: those of `enable_fts` would index an issue again at each change of its status.
The high half of a rowid is the issue's id, so that a search needs no join and can look at a range of issues.
"""

from sqlite_utils import Database


def apply(db: Database) -> None:
    for table, columns, issue, low_half in (
        ("issues", ["title", "description"], "id", "0"),
        ("comments", ["content"], "issue_id", "{row}.id"),
    ):
        names = ", ".join(columns)
        values = ", ".join([f"{{row}}.{issue} << 32 | {low_half}", *(f"{{row}}.{column}" for column in columns)])
        add = f"INSERT INTO {table}_text (rowid, {names}) VALUES ({values.format(row='new')});"
        drop = f"INSERT INTO {table}_text ({table}_text, rowid, {names}) VALUES ('delete', {values.format(row='old')});"
        db.executescript(f"""
        CREATE VIRTUAL TABLE {table}_text USING fts5(
            {names}, content = '', columnsize = 0, tokenize = 'unicode61 remove_diacritics 2'
        );
        CREATE TRIGGER {table}_indexed AFTER INSERT ON {table} WHEN new.{issue} > 0 BEGIN {add} END;
        CREATE TRIGGER {table}_unindexed AFTER DELETE ON {table} WHEN old.{issue} > 0 BEGIN {drop} END;
        CREATE TRIGGER {table}_reindexed AFTER UPDATE OF {names} ON {table} WHEN old.{issue} > 0 BEGIN {drop} {add} END;
        """)
