# The makers' own calculators, with PyTorch. mixsite installs this by itself, without conda, only
# for `chgnet`, or for a SevenNet that is given `arguments` and no Python of its own.
channels:
  - conda-forge
dependencies:
  - python=3.11
  - pytorch-cpu
  - sevenn=0.12
  - chgnet=0.4
