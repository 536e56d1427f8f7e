"""From scores to lists: pruning, exclusions, ties and the fallback."""
