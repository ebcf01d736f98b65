"""A configuration on trial: the real engine, on a copy that can reach nothing of the user's."""
