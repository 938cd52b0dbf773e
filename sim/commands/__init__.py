"""The subcommands of `covey` that simulate. Each has `configure(parser)` and `run(args)`."""
