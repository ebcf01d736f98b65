"""What all commands share: `--home`, `--output`, examples in `--help`, and the way to the server."""

import os
from collections.abc import Callable
from typing import Any

import click

from multica_local.cli.client import Client, NoServer
from multica_local.config.home import DEFAULT_HOME, HOME_VARIABLE, Home
from multica_local.model.errors import Invalid


class Command(click.Command):
    formats: tuple[str, ...] = ("table", "json")

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        about, _, examples = (self.help or "").partition("Examples:")
        self.examples = [line.strip() for line in examples.strip().splitlines()]
        self.help = about.rstrip()
        self.params += [
            _shared("--home", metavar="DIR", help=f"Where all data lives. [${HOME_VARIABLE}, else {DEFAULT_HOME}]"),
            _shared("--output", type=click.Choice(self.formats, case_sensitive=False), help="How to print."),
        ]

    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        if self.examples:
            with formatter.section("Examples"):
                for line in self.examples:
                    formatter.write(f"  {line}\n")


class Group(Command, click.Group):
    command_class = Command
    group_class = type


def command(name: str | None = None) -> Callable[[Callable[..., None]], click.Command]:
    return click.command(name, cls=Command)


def group(name: str | None = None) -> Callable[[Callable[..., None]], Group]:
    return click.group(name, cls=Group)


def _shared(flag: str, **settings: Any) -> click.Option:
    """Makes an option that all commands share. It may stand before or after the command's name."""

    def remember(ctx: click.Context, param: click.Parameter, value: str | None) -> None:
        if value:
            ctx.meta[flag] = value

    return click.Option([flag], expose_value=False, is_eager=True, callback=remember, **settings)


def output_format() -> str | None:
    return click.get_current_context().meta.get("--output")


def wants_json() -> bool:
    return output_format() == "json"


def home() -> Home:
    return Home(_chosen_home() or DEFAULT_HOME)


def inside_run() -> bool:
    return not _chosen_home() and all(f"MULTICA_{name}" in os.environ for name in ("SERVER_URL", "TOKEN", "TASK_ID"))


def connect(or_offline: bool = False, stored: bool = False) -> Client:
    """Returns a client of the server.

    `or_offline` is for a command that needs no running server. Without one, it sees stored work only if `stored`.
    """
    if inside_run():
        return Client(os.environ["MULTICA_SERVER_URL"], os.environ["MULTICA_TOKEN"])
    here = home()
    address = here.address()
    if address is None and or_offline:
        from multica_local.cli.offline import OfflineClient

        return OfflineClient(here, stored)
    if address is None:
        raise NoServer(f"No server is running for {here.root}.", hint="Start one with `multica-local up`.")
    try:
        return Client(address.url, here.token.read_text().strip())
    except OSError as error:
        raise Invalid(
            f"Cannot read {here.token}: {error.strerror}.", hint="Restart the server to get a new token."
        ) from None


def unwind_on_signals() -> None:
    """Turns a stop signal into an exception, so that runs are ended and temporary files removed.

    A second signal must not cut that short.
    """
    import signal

    numbers = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)

    def unwind(*_: object) -> None:
        for number in numbers:
            signal.signal(number, lambda *_: None)
        raise KeyboardInterrupt

    for number in numbers:
        signal.signal(number, unwind)


def _chosen_home() -> str | None:
    return click.get_current_context().meta.get("--home") or os.environ.get(HOME_VARIABLE)
