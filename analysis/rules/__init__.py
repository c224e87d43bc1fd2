"""The regression rules. Each judges one run against the history of its series."""
