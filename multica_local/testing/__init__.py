"""Stand-ins for a model and for time, to run the real engine and real tools offline."""
