"""The operations of evals: a suite's run, and the results of its cases."""
