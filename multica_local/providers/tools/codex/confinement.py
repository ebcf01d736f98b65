"""Confines a run of Codex by the one policy, with Codex's own sandbox."""

import os
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from multica_local.confinement import logins
from multica_local.confinement.placeholders import with_placeholders
from multica_local.confinement.policy import parts_of_tmp
from multica_local.git import ignores
from multica_local.git.environment import settings_variables
from multica_local.model.records import Placeholders
from multica_local.model.text import digest
from multica_local.process.sandbox import bubblewrap
from multica_local.process.sandbox.bubblewrap import RUN, TMP
from multica_local.process.sandbox.policy import OuterSandbox, Sandbox
from multica_local.process.sandbox.rules import Access, Rules
from multica_local.providers.base import Launch, LaunchRequest
from multica_local.providers.launch import our_sandbox
from multica_local.providers.launch.sandbox import SandboxPaths, in_outer_sandbox, sandbox_paths
from multica_local.providers.tools.codex import command_rules, project_settings
from multica_local.providers.tools.codex.events import LOG_FILTER

PLACEHOLDERS = (".agents", ".aws", ".codex", ".git")  # in each folder that it may write


def prepared(launch: Launch, request: LaunchRequest, sandbox: Sandbox) -> tuple[Launch, Sandbox]:
    """Gives the launch in its outer sandbox, and the policy for what starts inside: commands, hooks and servers."""
    sandbox, placeholders = with_placeholders(sandbox.guarding([Path(request.directory, ".codex")]), request.place)
    launch, stand_ins = command_rules.with_projects(replace(launch, placeholders=placeholders), request)
    if sys.platform == "darwin":
        return launch, sandbox
    # Codex cannot show one file in place of another, so it finds the copies itself.
    copies = {file: copy for file, copy in sandbox.stand_ins.items() if file.is_file()}
    sandbox = replace(sandbox.allowing(Access.READ, copies), own_processes=False)
    launch = in_outer_sandbox(launch, request, sandbox, {**stand_ins, **copies}, locks_refs=True)
    return _with_sockets_closed(launch, request, sandbox), _able_to_lock_refs(sandbox)


async def confined(launch: Launch, request: LaunchRequest, sandbox: Sandbox) -> tuple[Launch, dict[str, object]]:
    """Gives a prepared launch with what Codex's sandbox needs, and the settings that confine it."""
    directory, repository = Path(request.directory).resolve(), request.place.repository
    paths = sandbox_paths(sandbox, request.place)
    roots = _roots(request, paths)
    theirs = (root for root in roots if root not in sandbox.folders)
    mounted = {*paths.protected, *(root / name for root in theirs for name in PLACEHOLDERS)}
    absent = sorted({part for path in mounted for part in (path, *path.parents) if not os.path.lexists(part)})
    placeholders = _placeholders(request, launch.placeholders, absent)
    # Codex's own stand-ins for a missing path race with each other, and now and then it fails to start.
    missing = (path for path in paths.protected if path in absent and path not in (*sandbox.folders, *sandbox.files))
    files = {str(path): "" for path in missing if path.name not in PLACEHOLDERS}
    # So do those of two runs, in any folder that they share. In our caches they can stay for good.
    folders = [path for path in placeholders.shared if os.path.basename(path) in PLACEHOLDERS]
    caches = (root for root in roots if root.is_relative_to(request.place.home.cache.resolve()))
    folders += [str(root / name) for root in caches for name in PLACEHOLDERS if not os.path.lexists(root / name)]
    env = {**launch.env, **sandbox.variables, "PATH": sandbox.outside_path}
    env["RUST_LOG"] = f"{LOG_FILTER},{request.environment.get('RUST_LOG', '')}".rstrip(",")
    if repository and shutil.which("git", path=sandbox.outside_path):  # or else `git add -A` fails on them
        top, excludes = repository.top, os.path.join(request.temp_dir, "git-excludes")
        inside = sorted(path for path in {*mounted.intersection(absent), *paths.hidden} if path.is_relative_to(top))
        lines = [f"/{ignores.literal(path.relative_to(top))}" for path in inside]
        users = await ignores.user_excludes(request.execute, request.environment, top)
        files[excludes] = "\n".join([users, *lines, ""])
        env |= settings_variables({"core.excludesFile": excludes}, env)
    name = f"multica-{digest(request.temp_dir)}"  # a configuration file could add to a profile whose name it knew
    # Codex's own process keeps the logins, for the user's servers, and a PATH in which no run has written.
    for_commands = dict.fromkeys(sandbox.unset, "") | {"PATH": request.environment.get("PATH", os.defpath)}
    lock = [Path(f"{sandbox.lockable}.lock")] if sandbox.lockable else []  # on macOS
    # An `allow` rule lifts the sandbox from a command, unless the profile hides something.
    paths = paths._replace(hidden=paths.hidden or [request.launch_folder / "hidden"])
    # Under a folder that it may write, Codex cannot hide a file of our home that is yet to come.
    if roots and sys.platform != "darwin" and TMP not in request.place.home.root.resolve().parents:
        shown = (path for path in _parts_in_use(request, sandbox) if sandbox.rules.access(path) is Access.READ)
        roots, paths = [TMP, *roots], paths._replace(protected=[*paths.protected, *sorted(filter(Path.exists, shown))])
    settings: dict[str, object] = {
        "default_permissions": name,
        f"permissions.{name}": _profile(directory, [Path(request.temp_dir).resolve(), *roots, *lock], paths),
        "shell_environment_policy.set": for_commands,
        "features.shell_snapshot": False,  # it reads the shell's start-up files outside the sandbox
    }
    files, folders = {**launch.files, **files}, [*launch.folders, *folders]
    launch = replace(launch, env=env, files=files, folders=folders, placeholders=placeholders)
    return our_sandbox.with_sandbox_files(launch, replace(request, sandbox=sandbox)), settings


def _with_sockets_closed(launch: Launch, request: LaunchRequest, sandbox: Sandbox) -> Launch:
    """Has the outer sandbox close the user's sockets, since Codex fails if a path that it must hide goes meanwhile.

    Its /tmp and /run show only what the run uses, and the bus to the keyring, which the policy hides from commands.
    """
    assert isinstance(launch.sandbox, OuterSandbox)
    in_run = (path for path, given in sandbox.rules.items() if RUN in path.parents and given is not Access.HIDDEN)
    bus = (path for path in logins.session_bus(request.environment) if sandbox.rules.access(path) is Access.HIDDEN)
    rules = bubblewrap.closing_sockets(sandbox.rules).plus(Access.WRITE, [*_parts_in_use(request, sandbox), *in_run])
    rules = Rules(rules.plus(Access.WRITE, bus) | launch.sandbox.rules)
    return replace(launch, sandbox=replace(launch.sandbox, rules=rules))


def _parts_in_use(request: LaunchRequest, sandbox: Sandbox) -> set[Path]:
    return parts_of_tmp([*sandbox.rules, project_settings.codex_home(request).resolve()])


def _able_to_lock_refs(sandbox: Sandbox) -> Sandbox:
    """Leaves the repository's data to the outer sandbox, where a new file at its top is one that nobody else sees."""
    if sandbox.lockable is None:
        return sandbox
    data = sandbox.lockable.parent
    kept = {path: given for path, given in sandbox.rules.items() if given is Access.WRITE or data not in path.parents}
    return replace(sandbox, rules=Rules(kept | {data: Access.WRITE}), lockable=None)


def _roots(request: LaunchRequest, paths: SandboxPaths) -> list[Path]:
    """Lists the writable roots.

    A root cannot be renamed, so the folders around our files are roots too: no run can move those files into reach.
    """
    directory = Path(request.directory).resolve()
    around = {folder for path in (*paths.hidden, request.place.config_path.resolve()) for folder in path.parents}
    inside = [folder for folder in around if directory in folder.parents and folder.exists()]
    return [*paths.writable, *sorted(inside)] if paths.writable else []


def _placeholders(request: LaunchRequest, planted: Placeholders, absent: Sequence[Path]) -> Placeholders:
    """Lists the empty files and folders that the sandbox mounts over missing paths, and may leave behind."""
    if request.place.repository is None:
        return replace(planted, if_empty=tuple(map(str, absent)))
    top, common = request.place.repository.top, request.place.repository.common
    beyond = (path for path in absent if path.is_relative_to(common) or not path.is_relative_to(top))
    shared = [path for path in beyond if not path.is_relative_to(common / "worktrees")]
    own = tuple(str(path) for path in absent if path not in shared)
    return replace(planted, if_empty=own, shared=tuple(map(str, shared)), repository=str(common))


def _profile(directory: Path, writable: Sequence[Path], paths: SandboxPaths) -> dict[str, object]:
    """Builds the run's permission profile. It does not extend `:workspace`, which may write all of /tmp."""
    levels = {"write": writable, "read": paths.protected, "deny": paths.hidden}
    access = {path: level for level, listed in levels.items() for path in listed}
    # Relative where possible, since Codex takes a `[` or `*` in the directory's name for a pattern.
    inside = [path for path in access if path.is_relative_to(directory)]
    filesystem: dict[str, object] = {
        ":workspace_roots": {str(path.relative_to(directory)): access.pop(path) for path in inside}
    }
    filesystem |= {str(path): level for path, level in access.items()}
    return {"extends": ":read-only", "network": {"enabled": True}, "filesystem": filesystem}
