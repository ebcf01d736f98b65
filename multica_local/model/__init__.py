"""Records, statuses, reasons, and the rules as pure functions. No I/O and no clock."""
