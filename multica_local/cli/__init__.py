"""A thin HTTP client. Only `up` and the like load the engine."""
