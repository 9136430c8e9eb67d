"""From a corridor's stored traces to the arrays that its model takes, and back."""
