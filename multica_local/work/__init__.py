"""The operations. Each runs as one transaction, the wake-ups that it causes included."""
