"""A module for each command. Heavy imports go inside `command`, so that `--help` is quick."""
