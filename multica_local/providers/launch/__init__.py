"""What the tools share in planning a launch."""
