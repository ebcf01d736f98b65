"""`python -m tests.confinement.table` prints the part of docs/security.md that this suite proves."""

from tests.confinement.acts import ACTS
from tests.confinement.rows import ROWS


def table() -> str:
    names = ", ".join(row.name for row in ROWS)
    lines = [f"The tests try each of these acts as: {names}.", "", "| Act | Allowed | Except |", "|---|---|---|"]
    for act in ACTS:
        exceptions = "<br>".join(
            f"{row.name}: {row.exceptions[act.text]}" for row in ROWS if act.text in row.exceptions
        )
        lines.append(f"| {act.text} | {'Yes' if act.allowed else 'No'} | {exceptions} |")
    return "\n".join(lines)


if __name__ == "__main__":
    print(table())
