"""A thin HTTP client with a file per noun. Only `up` and the like load the engine."""
