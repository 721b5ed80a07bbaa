"""mklvision inside labelling tools. See docs/plugins.md."""
