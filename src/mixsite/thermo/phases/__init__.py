"""Each phase's free energy, and the equilibria between phases."""
