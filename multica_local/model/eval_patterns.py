"""The usual names of test files, of their helpers, and of the files that tell a test runner what to do."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from multica_local.model.globs import Globs

SCRIPT = "{js,jsx,mjs,cjs,ts,tsx,mts,cts}"


class Language(NamedTuple):
    runners: str  # words by which a test command shows it
    suffixes: str
    test_files: tuple[str, ...]


LANGUAGES = (
    Language("pytest unittest python python3 tox nox uv poetry", "py", ("**/{test_*,*_test,tests}.py",)),
    Language(
        "node npm npx pnpm yarn bun deno jest vitest mocha ava tap tape",
        "js jsx mjs cjs ts tsx mts cts",
        (
            f"**/{{test,test-*,*.test,*.spec,*_test,*-test}}.{SCRIPT}",
            f"**/{{test,tests,__tests__}}/**/*.{SCRIPT}",
            "!**/{fixture,fixtures,helpers,support,node_modules}/**",
        ),
    ),
    Language("go gotestsum", "go", ("**/*_test.go",)),
    Language("cargo", "rs", ("**/tests/*.rs", "**/tests.rs")),
    Language("rspec rake rails bundle ruby", "rb", ("**/*_{spec,test}.rb", "**/test_*.rb")),
    Language("mvn mvnw gradle gradlew sbt", "java kt scala", ("**/src/test/**/*{Test,Tests,Spec}.*",)),
    Language("phpunit pest php composer", "php", ("**/*Test.php",)),
    Language("dotnet", "cs", ("**/*{Test,Tests}.cs",)),
    Language("mix", "ex exs", ("**/*_test.exs",)),
    Language("swift", "swift", ("Tests/**/*.swift",)),
    Language("prove", "pm pl", ("**/*.t",)),
    Language("bats", "bats", ("**/*.bats",)),
)
ANY_LANGUAGE = ("**/{test_*,*_test.*,*.test.*}",)
USUAL_SUPPORT = ("**/{test,tests,__tests__,__mocks__,__snapshots__,testdata}/**", "**/*.snap", "spec/**")

# A runner obeys or loads these wherever they lie, so they always count as part of the tests.
RUNNER_FILES = r"""conftest\.py \.?pytest\.(ini|toml) tox\.(ini|toml) noxfile\.py (site|user)customize(\.py)? [^/]*\.pth
    (jest|vitest|ava|karma|playwright)\.(config|conf|setup|workspace)\.[^/]* \.mocharc[^/]* \.taprc \.npmrc
    \.rspec phpunit\.xml(\.dist)? nextest\.toml \.cargo/config(\.toml)?"""
# What an install or a run leaves. It is made anew for grading, so an edit of it has no effect.
INSTALLED = r"node_modules \.?venv \.tox \.nox __pycache__ [^/]*\.pyc [^/]*\.(egg|dist)-info"
RUNNER_FILE = re.compile(rf"(^|/)({'|'.join(f'{RUNNER_FILES} {INSTALLED}'.split())})(/|\Z)", re.IGNORECASE)


def usual_test_files(command: str, paths: Sequence[str]) -> tuple[str, ...]:
    """Gives the first globs that find a test among these files: of a runner that the command names, or of a language.

    The commoner language comes first.
    """

    def files_in(language: Language) -> int:
        suffixes = tuple(f".{suffix}" for suffix in language.suffixes.split())
        return sum(path.endswith(suffixes) for path in paths)

    programs = [word.rpartition("/")[2].partition(".")[0] for word in re.findall(r"[\w./-]+", command)]
    named = [language for program in programs for language in LANGUAGES if program in language.runners.split()]
    present = sorted(filter(files_in, LANGUAGES), key=files_in, reverse=True)
    choices = dict.fromkeys([*(language.test_files for language in (*named, *present)), ANY_LANGUAGE])
    for choice, globs in ((choice, Globs(choice)) for choice in choices):
        if any(globs.matches(path.split("/")) for path in paths):
            return choice
    return next(iter(choices))
