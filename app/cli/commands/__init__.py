"""One module per command. Each module's `cli` is mounted by `app.cli.main`."""
