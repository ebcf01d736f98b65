"""What the server does for evals outside a run: planning a suite's run, and removing the files of ended cases."""
