"""Makes a user's repository, in a random layout and state."""

LAYOUTS = ["plain", "plain", "separate git dir", "linked worktree", "partial clone", "shallow clone", "submodule"]
TRAITS = ["lfs", "sparse", "crlf", "clone inside", "split index", "no file modes", "sha256"]
TRACKED = ["a", "b", "c.txt", "big.bin", "run.bat", "sub/anchor", "sub/a", "sub/deep/b", "docs/a", "docs/b"]


def make(random, git, actor, place):
    """Gives the top of the checkout. Whatever else it makes in `place` must never change."""
    layout, traits = random.choice(LAYOUTS), [trait for trait in TRAITS if random.random() < 0.25]
    actor.log(f"{layout}, with {traits}")
    top, first = place / "my repo", place / ("my repo" if layout in ("plain", "separate git dir") else "first")
    options = ["--object-format=sha256"] if "sha256" in traits and "lfs" not in traits and first == top else []
    if layout == "separate git dir":
        options.append(f"--separate-git-dir={place.parent}/git data")
    git(place, "init", "-q", *options, first)
    if "lfs" in traits:
        git(first, "lfs", "install", "--skip-repo")
    attributes = {"lfs": "*.bin filter=lfs diff=lfs merge=lfs -text\n", "crlf": "*.bat text eol=crlf\n"}
    (first / ".gitattributes").write_text("".join(line for trait, line in attributes.items() if trait in traits))
    (first / ".gitignore").write_text("*.log\n.env\nbuild/\n")
    (first / "link").symlink_to("a")
    for paths in (TRACKED, TRACKED[:2]):
        for path in paths:
            actor.write(first / path)
        git(first, "add", "-A")
        git(first, "commit", "-qm", "start")

    match layout:
        case "linked worktree":
            git(first, "worktree", "add", "-q", "-b", "linked", top)
        case "partial clone" | "shallow clone":
            git(first, "config", "uploadpack.allowFilter", "true")
            option = "--filter=blob:none" if layout == "partial clone" else "--depth=1"
            git(place, "clone", "-q", option, *(["--sparse"] if "sparse" in traits else []), f"file://{first}", top)
        case "submodule":
            git(place, "init", "-q", "outer")
            git(place / "outer", "submodule", "add", "-q", f"file://{first}", "my repo")
            top = place / "outer/my repo"

    if "sparse" in traits:
        git(top, "sparse-checkout", "set", random.choice(["--sparse-index", "--no-sparse-index"]), "sub")
    elif "split index" in traits:
        git(top, "update-index", "--split-index")
    if "no file modes" in traits:
        git(top, "config", "core.fileMode", "false")
    if "clone inside" in traits:
        actor.write(top / "vendor/a")
        for words in ("init -q", "add a", "commit -qm start"):
            git(top / "vendor", *words.split())
    for path in (".env", "sub/notes.log", "build/a", "sub/b", "sub/data/b"):
        actor.write(top / path)
    (top / "sub/data/.gitignore").write_text("*\n")
    actor.act("user", top, random.randrange(8))
    return top
