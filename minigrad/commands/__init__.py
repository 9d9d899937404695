"""The `minigrad` command and its subcommands."""
