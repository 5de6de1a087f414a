# Ceria's oxygen content against temperature and pressure, from the potential alone.
compounds:
  CeO2:
    cif: CeO2.POSCAR
    substitute: {vacancy@O: [0, 0.125]}
learning: {budget: 0}
thermo:
  temperatures: [1073, 1273, 1473, 1773]
  compositions: [0.95]
