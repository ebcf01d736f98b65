"""Which files a tool's call is taken to have edited."""

import pytest

from multica_local.providers.output.edited_files import edited_files

PATCH = "*** Begin Patch\n*** Update File: a\n*** Move to: b c\n+*** Add File: no\n*** End Patch\n"


@pytest.mark.parametrize(
    ("arguments", "paths"),
    [
        ({"file_path": "/a", "content": PATCH}, ["/a"]),
        ({"changes": [{"path": "a"}, {"path": "b"}]}, ["a", "b"]),
        ({"patchText": PATCH}, ["a", "b c"]),
        (PATCH, ["a", "b c"]),
        ({"path": 1, "changes": None}, []),
    ],
)
def test_an_edit_names_its_files_and_its_content_names_none(arguments, paths):
    assert list(edited_files(arguments)) == paths
