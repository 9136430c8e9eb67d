"""The gateway: HTTP, commands, storage and formats."""
