"""The `--attachment` option, and attachments in the terminal."""

import os
from collections.abc import Iterable

import click

from multica_local.cli.client import Client, Json
from multica_local.cli.printing.status import show_size

option = click.option(
    "--attachment",
    "attachments",
    multiple=True,
    metavar="FILE",
    type=click.Path(exists=True, dir_okay=False),
    help="A file or image to attach. Repeatable.",
)


def upload(client: Client, paths: Iterable[str]) -> list[int]:
    """Gives the ids of the files. They are read here, and so with the rights of whoever runs the command."""
    ids = []
    for path in paths:
        from multica_local.model.attachments import read_attachment

        ids.append(client.upload(os.path.basename(path), read_attachment(path))["id"])
    return ids


def in_words(attachments: Iterable[Json]) -> str:
    return ", ".join(f"{each['name']} (id {each['id']}, {show_size(each['size'])})" for each in attachments)
