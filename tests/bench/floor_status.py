"""The least that a `status` command can do: click, and one request."""

import json
from http.client import HTTPConnection

import click


@click.command()
@click.argument("port", type=int)
def status(port):
    connection = HTTPConnection("127.0.0.1", port)
    connection.request("GET", "/status")
    click.echo(json.load(connection.getresponse()))


if __name__ == "__main__":
    status()
