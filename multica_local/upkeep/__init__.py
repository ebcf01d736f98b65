"""What keeps a home in order for months."""
