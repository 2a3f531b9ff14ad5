"""One module for each command. Each has ``run(options) -> Outcome``, and loads only when chosen."""
