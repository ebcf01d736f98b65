"""Which files a project's `setup` is taken to read: those that list dependencies, and those that it names."""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from posixpath import basename

MANIFESTS = """
    *.lock *.lockb *.lockfile *-lock.* *.lock.* *.locked .gitignore .gitmodules .tool-versions .*-version mise.toml
    package.json npm-shrinkwrap.json pnpm-workspace.yaml deno.json* .npmrc .nvmrc .yarnrc* *.patch *.prisma
    pyproject.toml setup.py setup.cfg Pipfile *requirements*.txt *requirements*.in constraints*.txt environment.y*ml
    Cargo.toml rust-toolchain* go.mod go.sum go.work Gemfile *.gemspec composer.json mix.exs pubspec.yaml
    pom.xml *.gradle *.gradle.kts *.versions.toml *.sbt *.csproj *.fsproj *.sln *.props Package.* Podfile
    *.cabal stack.yaml *.opam *.nix CMakeLists.txt meson.build configure.ac conanfile.* vcpkg.json
    Makefile GNUmakefile justfile Taskfile.y*ml
""".split()  # noqa: SIM905


def is_read_by(setup: str | Sequence[str], path: str) -> bool:
    name, words = basename(path), re.findall(r"[^\s'\"=<>;&|()]+", setup if isinstance(setup, str) else " ".join(setup))
    is_named = any(name == basename(word) or f"/{word.strip('./')}/" in f"/{path}" for word in words)
    return is_named or "/requirements/" in f"/{path}" or any(fnmatchcase(name, pattern) for pattern in MANIFESTS)
