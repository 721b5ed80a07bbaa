"""Learning tags from views, and applying them."""
