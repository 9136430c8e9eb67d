"""One module per resource. Each module's `router` is mounted by `app.api.main`."""
