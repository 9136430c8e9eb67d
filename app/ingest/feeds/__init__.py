"""Live sources. Each module fetches from one service and hands what it gets to the same reader as any upload."""
