"""The Label Studio backend, and its commands. See docs/label-studio.md."""
