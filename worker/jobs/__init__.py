"""One module per kind of job. Each has `run(work)`, which `worker.runner` calls."""
