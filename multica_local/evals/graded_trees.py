"""Works out the tree that is graded: someone's work, with the real tests and their settings put over it."""

from pathlib import Path

from multica_local.evals.case_repository import tree_with
from multica_local.evals.file_roles import FileRoles
from multica_local.evals.manifests import is_manifest, with_real_test_settings
from multica_local.git.scratch_repository import EXECUTABLE, REGULAR, Entry, Pair, ScratchRepository
from multica_local.model.eval_suites import Case

Differences = dict[str, str]
"""The paths in which a tree differs from a case's base, each with its mode and blob, or nothing if it is gone."""


async def tree_of_work(scratch: ScratchRepository, roles: FileRoles, case: Case, folder: Path) -> str:
    """Stores what an agent has left in a folder, less what git ignores. The folder's own `.git` is not read."""
    writer = scratch.index("work").at(folder).with_variables(GIT_WORK_TREE=folder)
    reader = scratch.git.at(folder).with_variables(GIT_WORK_TREE=folder, GIT_INDEX_FILE=scratch.folder / "work")
    await reader.run("read-tree", case.base)
    listed = await reader.fields("ls-files", "-z", "--modified", "--others", "--exclude-standard")
    await scratch.record(writer, {path for path in listed if not (path.endswith("/") or roles.is_fixed(path))})
    return await writer.line("write-tree", "--missing-ok")


async def differences(scratch: ScratchRepository, case: Case, tree: str) -> Differences:
    return {path: " ".join(pair.new or ()) for path, pair in (await scratch.changes(case.base, tree)).items()}


async def without_differences(scratch: ScratchRepository, case: Case, tree: str, unwanted: Differences) -> str:
    """Gives the tree with the base's file in each place that is still as `unwanted` has it."""
    changes = await scratch.changes(case.base, tree)
    entries = {path: pair.old for path, pair in changes.items() if unwanted.get(path) == " ".join(pair.new or ())}
    return await tree_with(scratch, tree, entries) if entries else tree


async def real_tests(scratch: ScratchRepository, roles: FileRoles, case: Case, work: str) -> dict[str, Entry | None]:
    """Gives the changes to `work` that make each test, and each setting of the tests, as in the case's solution."""
    entries: dict[str, Entry | None] = {}
    changes = await scratch.changes(work, case.solution) if work != case.solution else {}
    for path, pair in changes.items():
        if roles.is_fixed(path) or path.removeprefix(roles.prefix) in case.tests:
            entries[path] = pair.new
        elif is_manifest(path):
            entries[path] = await _merged(scratch, path, pair)
    return entries


async def _merged(scratch: ScratchRepository, path: str, pair: Pair) -> Entry | None:
    theirs, real = pair
    if theirs is None or not all(entry.mode in (REGULAR, EXECUTABLE) for entry in pair if entry):
        return real
    texts = [await scratch.git.run("cat-file", "blob", entry.id) if entry else b"" for entry in pair]
    merged = with_real_test_settings(path, *texts)
    return real if merged is None else Entry(theirs.mode, await scratch.blob(merged))
