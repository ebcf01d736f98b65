"""The one way to start a process, to prove that it is ours, and to end it."""
