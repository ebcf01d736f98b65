"""Shows the server's times, which are in UTC, as the user's own clock does."""

import re
from datetime import datetime, tzinfo

from multica_local.model.text import UTC_TIME


def with_local_times(sentence: str, zone: tzinfo | None = None) -> str:
    """Rewrites the times in one of the server's sentences. With no zone, it uses the computer's."""

    def local(found: re.Match[str]) -> str:
        try:
            return str(local_time(found[0], zone))
        except ValueError:  # a name or a path that only looks like a time
            return found[0]

    return UTC_TIME.sub(local, sentence)


def local_time(stamp: str | None, zone: tzinfo | None = None) -> str | None:
    if stamp is None:
        return None
    moment = datetime.fromisoformat(stamp).astimezone(zone)
    return moment.strftime("%H:%M:%S" if moment.date() == datetime.now(zone).date() else "%Y-%m-%d %H:%M")
