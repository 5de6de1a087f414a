"""What is measured of an ordering, for exact sums and Monte Carlo alike."""
