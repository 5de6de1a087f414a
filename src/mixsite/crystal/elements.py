"""Element symbols and the unit of mass, without the start-up time of ASE or pymatgen."""

import gemmi

SYMBOLS = tuple(gemmi.Element(number).name for number in range(119))
"""By atomic number; 0 is "X", an empty site."""

NUMBERS = {symbol: number for number, symbol in enumerate(SYMBOLS) if number}

GRAMS_PER_CM3 = 1.66053907
"""The density of one dalton per Å³."""
