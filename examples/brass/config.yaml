# Cu-Zn on two lattices in one diagram, from the potential alone.
compounds:
  fcc:
    cif: fcc.POSCAR
    substitute: {Zn@Cu: [0, 0.5]}
  bcc:
    cif: bcc.POSCAR
    substitute: {Zn@Cu: [0.25, 0.625]}
diagrams: {CuZn: [fcc, bcc]}
learning: {budget: 0}
thermo:
  temperatures: [300, 500, 700, 900, 1100]
  compositions: [0.5]
