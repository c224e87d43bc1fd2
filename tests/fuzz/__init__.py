"""Fuzzing of the readers of users' files. `make fuzz` runs it."""
