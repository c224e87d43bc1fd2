"""A sample of what another package can add."""
