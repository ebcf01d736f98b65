"""What the tools share in making sense of output."""
