"""What we ask of git. Never called inside a transaction."""
