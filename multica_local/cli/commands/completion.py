"""The `completion` command, which sets up shell completion."""

import click
from click.shell_completion import get_completion_class

from multica_local.cli.base import command
from multica_local.cli.printing.terminal import show


@command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def completion(ctx: click.Context, shell: str) -> None:
    """Print the script that completes commands, options, issues, tasks and agents in a shell.

    Examples:
        echo 'eval "$(multica-local completion bash)"' >> ~/.bashrc
        echo 'autoload -U compinit && compinit; eval "$(multica-local completion zsh)"' >> ~/.zshrc
        multica-local completion fish > ~/.config/fish/completions/multica-local.fish
    """
    completer = get_completion_class(shell)
    assert completer
    script = completer(ctx.find_root().command, {}, "multica-local", "_MULTICA_LOCAL_COMPLETE").source()
    show({"script": script}, script)
