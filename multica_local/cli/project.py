import click

from multica_local.cli import params
from multica_local.cli.base import connect, group
from multica_local.cli.client import Json
from multica_local.cli.entries import remove_entry
from multica_local.cli.terminal import fields, show, table


@group()
def project() -> None:
    """Give directories names, for `--project`.

    Examples:
        multica-local project create api --path ~/code/api
        multica-local issue create --title "Add paging" --project api --assignee claude
        multica-local project list
    """


@project.command("list")
def list_projects() -> None:
    """List the projects.

    Examples:
        multica-local project list
    """

    def for_people(projects: Json) -> None:
        rows = ([row["name"], row["mode"], row["path"]] for row in projects)
        table(["PROJECT", "MODE", "PATH"], rows, "No projects. `project create` makes one.")

    show(connect(or_offline=True).get("projects"), for_people)


@project.command()
@click.argument("project", type=params.PROJECT)
def get(project: str) -> None:
    """Show a project.

    Examples:
        multica-local project get api
    """
    show(connect(or_offline=True).get("projects", project), fields)


@project.command()
@click.argument("name")
@click.option("--path", "--dir", type=params.DIRECTORY, help="[this git repository, else here]")
def create(name: str, path: str | None) -> None:
    """Add a project.

    Examples:
        multica-local project create api --path ~/code/api
    """
    body = {"name": name, "path": params.absolute(path or params.repository_here() or ".")}
    show(connect(or_offline=True).post("projects", body=body), fields)


@project.command()
@click.argument("project", type=params.PROJECT)
@click.option("--path", "--dir", type=params.DIRECTORY, required=True)
def update(project: str, path: str) -> None:
    """Change a project. Its existing issues keep their directory.

    Examples:
        multica-local project update api --path ~/work/api
    """
    show(connect(or_offline=True).call("PUT", "projects", project, body={"path": params.absolute(path)}), fields)


@project.command()
@click.argument("project", type=params.PROJECT)
@click.option("--yes", "-y", is_flag=True, help="Do not ask.")
def remove(project: str, yes: bool) -> None:
    """Remove a project. Its files and issues stay.

    Examples:
        multica-local project remove api
    """
    remove_entry(connect(or_offline=True), "project", project, yes)
