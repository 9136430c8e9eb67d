"""Celery: claim a job, load arrays, call the models, store the result."""
