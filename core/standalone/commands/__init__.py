"""The `roofpin` command. Each subcommand is a few lines over a function of the library."""
