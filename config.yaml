# Every key is described in the manual's docs/config.md. Paths start from this folder.

compounds:
  MgAl2O4:
    cif: examples/spinel/MgAl2O4.cif
    exchange: true  # Mg and Al may trade sites, so that the inversion can change
    # Neutron diffraction by Redfern et al., Am. Mineral. 84, 299 (1999): means of the points within
    # 60 K, as tabulated in CharlesSchwarz/disorderly.
    measured: examples/spinel/measured.csv
    # To finish in minutes, DFT checks the potential in the primitive cell only. Its settings are
    # the converged defaults. Remove this line for the default study.
    learning: {core_hours: 0.1}

# Its weights come with a package, so the quick start needs nothing else. The default is better.
potential: sevennet-0
