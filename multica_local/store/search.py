"""Full-text search of titles, descriptions and comments.

It looks at the newest issues first, and stops once it has a page. Hits are ordered by title and age, since a relevance
score would have to read every match.
"""

import re
from collections.abc import Iterator, Mapping
from itertools import product
from typing import NamedTuple

from multica_local.store.database import Database

MOST_TERMS = 32
RECENT = 400  # issues, which are searched first: for a common word they hold enough
SAMPLE, COMMON = 50, 0.5
MOST_TRIGRAMS = 200
HITS = "SELECT rowid >> 32 FROM {0} WHERE {0} MATCH {1} AND rowid BETWEEN :low << 32 AND :high << 32 | 0xFFFFFFFF"
# Thai, Chinese and Japanese put no spaces between words, so the index of words cannot find one of theirs.
UNSPACED = re.compile("[\u0e00-\u0e7f\u3040-\u9fff]")


class Term(NamedTuple):
    text: str
    is_phrase: bool

    @property
    def query(self) -> str:
        return f'"{self.text}"{"" if self.is_phrase else "*"}'


class Parameters(dict[str, object]):
    def add(self, value: object) -> str:
        """Gives what stands for the value in SQL."""
        self[name := f"value{len(self)}"] = value
        return f":{name}"


def find(db: Database, words: str, filters: Mapping[str, object], enough: int) -> list[str]:
    """The issues that hold every term: first in their title, then anywhere, and each group newest first.

    A word also matches longer ones that start with it. Of `filters`, each condition whose value is set must hold.
    """
    typed = re.findall(r'"([^"]+)"|([^\s"]+)', words.replace("\0", " "))
    terms = [Term(phrase or word, bool(phrase)) for phrase, word in typed if re.search(r"[^\W_]", phrase or word)]
    if not terms:
        return []
    values = Parameters()
    chosen = [condition.replace("?", values.add(value)) for condition, value in filters.items() if value is not None]
    found: dict[str, None] = {}
    for conditions, (low, high) in _searches(db, terms[:MOST_TERMS], values):
        where = " AND ".join(["number BETWEEN :low AND :high", *conditions, *chosen])
        bounds = {"low": low, "high": high, "enough": enough}
        rows = db.execute(f"SELECT id FROM issues WHERE {where} ORDER BY number DESC LIMIT :enough", values | bounds)
        found |= {row[0]: None for row in rows}
        if len(found) >= enough:
            break
    return list(found)[:enough]


def _searches(db: Database, terms: list[Term], values: Parameters) -> Iterator[tuple[list[str], tuple[int, int]]]:
    """Conditions on an issue, each with a range of issues to look in."""
    indexed = [term for term in terms if not UNSPACED.search(term.text)]
    unspaced = [term.text for term in terms if term not in indexed]
    ranges = list(_ranges(db))

    by_trigrams = {text: _trigrams(db, text, values) for text in unspaced}
    in_title = [f"number IN ({hits})" for hits in by_trigrams.values() if hits]
    in_title += [f"instr(lower(title), lower({values.add(text)}))" for text in unspaced]
    if indexed:
        query = values.add(f"title: ({' AND '.join(term.query for term in indexed)})")
        in_title.append(f"number IN ({HITS.format('issues_text', query)})")
    yield from product([in_title], ranges)

    anywhere: list[str] = []
    shares = {term: _share(db, term) for term in indexed}
    for term in sorted(shares, key=lambda term: (shares[term], -len(term.text))):
        query = values.add(term.query)
        places = [HITS.format(table, query) for table in ("issues_text", "comments_text")]
        places += filter(None, [_trigrams(db, term.text, values)])  # a word amid such a script has no spaces either
        looked_up = " OR ".join(f"+number IN ({hits})" for hits in places)
        if shares[term] > COMMON and not term.is_phrase:  # quicker to come across than to look up all its hits
            start = values.add(f" {term.text}")
            anywhere.append(f"({_contains(f'lower({start})')} OR {looked_up})")
        elif anywhere:
            anywhere.append(f"({looked_up})")
        else:  # the rarest term picks the issues, and the others only check them
            anywhere.append(f"number IN ({' UNION ALL '.join(places)})")
    anywhere += [f"number IN ({hits})" if hits else _contains(values.add(text)) for text, hits in by_trigrams.items()]
    yield from product([anywhere], ranges)


def _trigrams(db: Database, text: str, values: Parameters) -> str | None:
    """A query for the issues that hold the text, or None where a scan is quicker."""
    sql = f"SELECT term FROM unspaced_trigrams WHERE term BETWEEN ? AND ? LIMIT {MOST_TRIGRAMS}"
    span = text.lower(), text.lower() + "\U0010ffff" * 2
    phrases = [text] if len(text) >= 3 else [term for (term,) in db.execute(sql, span)]
    if len(phrases) == MOST_TRIGRAMS:
        return None
    query = " OR ".join('"{}"'.format(phrase.replace('"', '""')) for phrase in phrases or [text])
    return HITS.format("unspaced_text", values.add(query))


def _contains(text: str) -> str:
    said = f"SELECT 1 FROM comments WHERE issue_id = issues.id AND instr(content, {text})"
    return f"(instr(title, {text}) OR instr(description, {text}) OR EXISTS ({said}))"


def _share(db: Database, term: Term) -> float:
    """Roughly what share of the newest issues have it. The index would read every hit to count longer forms."""
    newest = f"issues WHERE kind = 'issue' ORDER BY number DESC LIMIT {SAMPLE}"
    sample = f"SELECT title || ' ' || description AS text FROM {newest}"
    return db.value(f"SELECT avg(text LIKE ?) FROM ({sample})", f"% {term.text}%") or 0.0


def _ranges(db: Database) -> Iterator[tuple[int, int]]:
    newest = db.value("SELECT max(number) FROM issues WHERE kind = 'issue'") or 0
    yield max(1, newest - RECENT + 1), newest
    if newest > RECENT:
        yield 1, newest - RECENT
