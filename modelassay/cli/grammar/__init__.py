"""The commands and their flags. Nothing heavy is imported here, so that `--help` is quick."""
