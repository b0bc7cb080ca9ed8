"""One file per subcommand: parse, call, show. Each imports its engine only when it runs."""
