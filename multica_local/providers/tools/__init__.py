"""A module or a package for each `ProviderName`, which exports its `PROVIDER`."""
