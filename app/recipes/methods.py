"""The versions of the two methods, which each run records.

Raise one with any change, in `models` or `worker`, that gives other numbers for the same data and trained model. Runs
of an older version are then made again when asked for, and still open by their id.
"""

FIELD = 2
CORRIDOR = 3
