"""The command line's options, and what each command prints."""
