"""Multiple kernel learning by scikit-learn's rules."""
