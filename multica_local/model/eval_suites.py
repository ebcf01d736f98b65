"""An eval suite as its file holds it: how the project's tests are run, and the cases."""

from collections import Counter
from typing import Annotated

from msgspec import Meta, field

from multica_local.model.durations import Duration
from multica_local.model.errors import quote
from multica_local.model.eval_patterns import USUAL_SUPPORT
from multica_local.model.globs import LONGEST_GLOB, Globs
from multica_local.model.validation import BadKey, Schema, about, checking

FILES, DIRS = "{files}", "{dirs}"
MOST_CASES, LONGEST_STATEMENT, MOST_GLOBS = 1000, 100_000, 100
KEPT = "kept"
USUAL_TIMEOUT = Duration(300)

Revision = Annotated[str, Meta(pattern=r"^\w[\w./~^-]*$(?!\n)", max_length=200)]  # JSON Schema has no \Z
CaseId = Annotated[str, Meta(pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]*\Z", max_length=60)]
ProjectName = Annotated[str, Meta(max_length=200)]
TestGlobs = Annotated[tuple[Annotated[str, Meta(max_length=LONGEST_GLOB)], ...], Meta(max_length=MOST_GLOBS)]
TestCommand = Annotated[str, Meta(min_length=1, max_length=10_000)]


class Case(Schema, frozen=True, kw_only=True, omit_defaults=True):
    """A change for an agent to make again. `evals.suite_cases.load_suite` fills in what a person has left out."""

    id: Annotated[CaseId, about("Its name in reports. [the start of the solution's id]")] = ""
    statement: Annotated[str, Meta(max_length=LONGEST_STATEMENT), about("The task. [the solution's message]")] = ""
    base: Annotated[Revision, about("The commit that the agent starts from. [the solution's parent]")] = ""
    solution: Annotated[Revision, about("The commit that has the real change, and its tests.")]
    tests: Annotated[tuple[str, ...], about("The test files that the change makes pass. [those that it changes]")] = ()
    failing: Annotated[tuple[str, ...], about("Test files that fail even so. All the others must keep passing.")] = ()
    timeout: Annotated[Duration | None, about("For its own tests, if they hang before the change.")] = None
    flags: Annotated[tuple[str, ...], about("Why the statement may be unfair. Mend it, and delete them.")] = ()

    def __post_init__(self) -> None:
        if "\0" in self.statement:
            raise BadKey("statement", "it cannot hold a NUL character.", hint="Remove it.")
        for key, files in (("tests", self.tests), ("failing", self.failing)):
            for file in (file for file in files if "\0" in file or {"", ".", ".."} & {*file.split("/")}):
                raise BadKey(key, f"{quote(file)} is not a plain path.", hint='Write it like "tests/test_add.py".')


class Suite(Schema, frozen=True, kw_only=True, omit_defaults=True):
    project: Annotated[ProjectName, about("The project in multica.toml, whose `copy` and `setup` are used.")]
    test: Annotated[TestCommand, about("Runs tests. `{files}` stands for their files, `{dirs}` for their folders.")]
    test_files: Annotated[TestGlobs, about("Globs of the files that it can run. [the runner's usual ones]")] = ()
    test_support: Annotated[TestGlobs, about("Globs of the tests' helpers, data and settings.")] = USUAL_SUPPORT
    timeout: Annotated[Duration, about("For each run of the test command.")] = USUAL_TIMEOUT
    tried_with: Annotated[str, about("A digest of the settings under which `tried` holds.")] = ""
    cases: Annotated[tuple[Case, ...], Meta(max_length=MOST_CASES)] = ()
    tried: Annotated[dict[str, str], about("Commits that mining has tested, with its verdict.")] = field(
        default_factory=dict
    )

    def __post_init__(self) -> None:
        if "\0" in self.test or not self.test.strip():
            raise BadKey("test", f"{quote(self.test)} is no command.", hint='Write it like "pytest {files}".')
        for key, globs in (("test_files", self.test_files), ("test_support", self.test_support)):
            if globs:
                with checking(key):
                    Globs(globs)
        for name, times in Counter(case.id for case in self.cases if case.id).items():
            if times > 1:
                raise BadKey("cases", f"{times} cases have the id {quote(name)}.", hint="Rename or delete one.")
