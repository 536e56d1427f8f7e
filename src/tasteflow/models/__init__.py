"""A folder for each model family. `base` says what a family provides, and `registry` finds them."""
