"""The files of a workspace: preparing them, snapshots, diffs, checks, undo, merge and removal."""
