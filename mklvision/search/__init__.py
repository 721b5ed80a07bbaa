"""Finding pictures by tag or by example."""
