"""Hand issues to the AI coding tools on your laptop, and walk away."""

__version__ = "0.2.0"
