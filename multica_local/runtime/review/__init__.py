"""What becomes of a run's changes: diffs, checks, worktrees, merge, undo and takeover."""
