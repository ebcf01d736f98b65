"""A file on an issue, a comment or a chat's message: its row, its type and its names."""

import codecs
import os
import re

from multica_local.model.errors import TooLarge, quote
from multica_local.model.records import Row

LARGEST = 25 << 20
MOST_AT_ONCE, MOST_ON_ISSUE = 20, 200
TEXT, UNKNOWN = "text/plain", "application/octet-stream"
# Only these count as images. An SVG can hold a script, and no model takes one. Each must also have its end, since a
# tool or a model's service may refuse a file that was cut short, and with it every later request of the session.
IMAGES = {
    "image/png": (re.compile(rb"\x89PNG\r\n\x1a\n.*IEND", re.DOTALL), (".png",)),
    "image/jpeg": (re.compile(rb"\xff\xd8\xff.*\xff\xd9", re.DOTALL), (".jpg", ".jpeg")),
    "image/gif": (re.compile(rb"GIF8[79]a.*\x00;\s*\Z", re.DOTALL), (".gif",)),
    "image/webp": (re.compile(rb"RIFF(?P<length>....)WEBP", re.DOTALL), (".webp",)),
}


class Attachment(Row, frozen=True):
    id: int
    issue_id: str | None  # None while it is only uploaded
    comment_id: int | None
    task_id: int | None  # the run that attached it
    name: str
    media_type: str
    size: int
    file: str  # FOLDER/NAME, in the home's attachments/
    created_at: float

    @property
    def is_image(self) -> bool:
        return self.media_type in IMAGES


def media_type_of(content: bytes) -> str:
    """Tells a type from the content alone, since a name or a header could say anything."""
    for media_type, (shape, _) in IMAGES.items():
        found = shape.match(content)
        if found and int.from_bytes(found.groupdict().get("length", b""), "little") + 8 <= len(content):
            return media_type
    try:
        return UNKNOWN if "\0" in codecs.getincrementaldecoder("utf-8")().decode(content[:8192]) else TEXT
    except UnicodeDecodeError:
        return UNKNOWN


def shown_name(typed: str) -> str:
    """The last part of a path, without any character that could disguise it."""
    name = re.split(r"[/\\]", typed)[-1]
    return "".join(each if each.isprintable() else " " for each in name).strip() or "file"


def stored_name(name: str, media_type: str) -> str:
    """A name that no tool's command line or prompt can misread. Tools know an image by its suffix."""
    stem, suffix = os.path.splitext(re.sub(r"[^A-Za-z0-9.]+", "-", name).strip(".-") or "file")
    if media_type in IMAGES and suffix.lower() not in IMAGES[media_type][1]:
        suffix = IMAGES[media_type][1][0]
    return stem[:80] + suffix[:16].lower()


def read_attachment(path: str) -> bytes:
    """Reads a file that a person attaches, and no more of it than it takes to refuse it."""
    with open(path, "rb") as file:
        content = file.read(LARGEST + 1)
    if len(content) > LARGEST:
        raise too_large(path)
    return content


def too_large(name: str) -> TooLarge:
    return TooLarge(f"{quote(name)} is over {LARGEST >> 20} MiB.", hint="Attach a smaller one, or name its path.")
