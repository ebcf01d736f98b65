"""Finds what the server has stored of a suite's file."""

from multica_local.cli.client import Client
from multica_local.cli.user_input import absolute
from multica_local.model.errors import NotFound


def suite_id(client: Client, suite: str) -> str:
    if not (found := client.get("evals", path=absolute(suite))):
        raise NotFound(f"{suite} has not been run.", hint="Use `eval run`. A suite that has moved reuses its results.")
    return str(found[0]["id"])
