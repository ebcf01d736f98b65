"""Puts stored comments on their lines, in whichever versions of the files a diff shows."""

from collections import defaultdict
from collections.abc import Sequence

from multica_local.git import line_numbers
from multica_local.git.scratch_repository import ScratchRepository
from multica_local.model.diffs import FileDiff, PlacedComment
from multica_local.model.enums import DiffSide
from multica_local.model.times import as_datetime
from multica_local.store import reviews
from multica_local.work.context import Context


async def attach(ctx: Context, scratch: ScratchRepository, workspace_id: int, files: Sequence[FileDiff]) -> None:
    by_path = defaultdict(list)
    for row in reviews.line_comments(ctx.db, workspace_id):
        by_path[row.path].append(row)
    trees = {row.tree for file in files for path in (file.old_path, file.path) for row in by_path.get(path or "", ())}
    ids = {tree: await scratch.ids_in(tree) for tree in trees if tree}
    known: dict[tuple[str, str], list[line_numbers.Edit] | None] = {}
    for file in files:
        for row in (*by_path.get(file.old_path or "", ()), *by_path.get(file.path, ())):
            blob, edits = file.old_id if row.side is DiffSide.OLD else file.new_id, None
            if blob and row.tree and (commented := ids[row.tree].get(row.path)):
                if (commented, blob) not in known:
                    known[commented, blob] = await line_numbers.edits(scratch, commented, blob)
                edits = known[commented, blob]
            file.comments.append(
                PlacedComment(
                    comment_id=row.comment_id,
                    author=row.author,
                    author_type=row.author_type,
                    side=row.side,
                    line=line_numbers.follow(row.line, edits or ()),
                    end_line=line_numbers.follow(row.end_line, edits or ()),
                    outdated=edits is None or line_numbers.touches(edits, row.line, row.end_line),
                    text=row.text,
                    created_at=as_datetime(row.created_at),
                )
            )
