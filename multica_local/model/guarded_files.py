"""The files whose change only a person may merge, since they run code or grant rights outside any sandbox."""

import re

from multica_local.model.tool_settings import is_tool_setting, patterns

HOOKS = r"""\.husky \.huskyrc.* \.githooks \.git-hooks \.hooks \.pre-commit-config\.ya?ml prek\.toml
    \.?lefthook.* \.overcommit\.yml \.?simple-git-hooks\..* \.lintstagedrc.* lint-staged\.config\..*"""
CI = r"""\.github/workflows \.github/actions \.gitlab-ci.* \.gitlab/ci \.forgejo \.gitea \.circleci \.buildkite \.ci
    \.woodpecker.* \.drone\..* \.travis\.yml \.cirrus\..* \.semaphore \.teamcity \.tekton \.builds Jenkinsfile.*
    \.?azure-pipelines.* bitbucket-pipelines\.yml \.?appveyor\.yml cloudbuild\..* buildspec\.ya?ml"""
# The reviewer's tool loads these from the very work that it judges.
INSTRUCTIONS = r"""(AGENTS|CLAUDE|GEMINI)(\.local|\.override)?\.md copilot-instructions\.md \.cursorrules \.cursor/rules
    \.pi/(APPEND_)?SYSTEM\.md"""
NAMED = re.compile(rf"(^|/)({'|'.join(f'{HOOKS} {CI} {INSTRUCTIONS}'.split())}|multica\.toml)(/|\Z)", re.IGNORECASE)
AGENT_FOLDERS = r"""\.(claude|agents|codex|gemini|cursor|kiro|github)/(skills|rules|instructions|steering)
    \.(opencode|pi|kimi-code)/skills?"""
INSTRUCTING = re.compile(rf"(^|/)({'|'.join(f'{INSTRUCTIONS} {AGENT_FOLDERS}'.split())})(/|\Z)")


def is_instruction_file(path: str) -> bool:
    """Whether a tool loads this file of a project by itself: as instructions, a skill or a setting."""
    return bool(INSTRUCTING.search(path)) or is_tool_setting(path)


def is_guarded(path: str, hooks_folder: str | None = None) -> bool:
    """Whether a path is a tool's setting, a git hook or a CI file. `hooks_folder` is the repository's own choice."""
    folded = path.casefold()
    # A link in the place of a folder such as `.claude` would bring all that the folder holds.
    folders = {name for pattern in patterns() for name in (pattern.partition("/")[0], pattern.rpartition("/")[0])}
    return bool(
        is_tool_setting(path)
        or NAMED.search(path)
        or any(f"/{folded}".endswith(f"/{folder}") for folder in folders if folder)
        or (hooks_folder and f"{folded}/".startswith(f"{hooks_folder.casefold()}/"))
    )
