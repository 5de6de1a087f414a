# Scandium's solubility in aluminium, against Al3Sc, from the potential alone.
compounds:
  AlSc:
    cif: Al.POSCAR
    substitute: {Sc@Al: [0, 0.25]}
learning: {budget: 0}
thermo:
  temperatures: [600, 700, 800, 900]
  compositions: [0.001]
