"""Applies one file's change to another version of that file."""

from multica_local.git.scratch_repository import LARGEST_FILE, LINK, SUBMODULE, Entry, Pair, ScratchRepository


class Overlap(Exception):
    """The change touches what the other version has changed too, or the file is not text."""


async def transplant(scratch: ScratchRepository, onto: Entry | None, change: Pair) -> Entry | None:
    old, new = change
    if onto in change:
        return new
    if not (onto and old and new) or {onto.mode, old.mode, new.mode} & {LINK, SUBMODULE}:
        raise Overlap
    mode = onto.mode if old.mode == new.mode else new.mode
    if onto.id in (old.id, new.id):
        return Entry(mode, new.id)
    texts = {name: await _content(scratch, entry) for name, entry in (("onto", onto), ("old", old), ("new", new))}
    if b"\r\n" in texts["onto"] and b"\r" not in texts["old"] + texts["new"]:  # git converts the checkout's line ends
        texts |= {name: texts[name].replace(b"\n", b"\r\n") for name in ("old", "new")}
    for name, text in texts.items():
        (scratch.folder / f"{name}.text").write_bytes(text)
    merged = await scratch.alone.attempt("merge-file", "--stdout", "--quiet", *(f"{name}.text" for name in texts))
    if merged.code:
        raise Overlap
    return Entry(mode, await scratch.blob(merged.output))


async def _content(scratch: ScratchRepository, entry: Entry) -> bytes:
    found = await scratch.git.attempt("cat-file", "blob", entry.id, limit=LARGEST_FILE + 1)
    if found.code or len(found.output) > LARGEST_FILE:
        raise Overlap
    return found.output
