# Sections of Ag-Au-Cu, from the potential alone.
compounds:
  AgAuCu:
    cif: Cu.POSCAR
    substitute: {Ag@Cu: [0, 1], Au@Cu: [0, 1]}
learning: {budget: 0}
thermo:
  temperatures: [400, 600, 800]
  sections: [400, 600, 800]
