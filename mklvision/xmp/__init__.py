"""Photo keywords: reading them, adding ours to sidecars, and taking those out again."""
