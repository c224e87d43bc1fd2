"""Metrics, computed outside the stack from stored predictions. Each imports its library on first use."""
