"""The subcommands of `covey` that run on the ground. Each has `configure(parser)` and `run(args)`."""
