"""Runs against each other: sample by sample, by their receipts, in gates and in rankings."""
