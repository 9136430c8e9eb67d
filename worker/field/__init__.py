"""From a region's rows to the field model's arrays, and back."""
