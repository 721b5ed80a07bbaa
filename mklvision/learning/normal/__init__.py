"""Learning the one tag `anomaly` from good pictures."""
