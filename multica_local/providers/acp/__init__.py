"""The Agent Client Protocol, which several tools speak."""
