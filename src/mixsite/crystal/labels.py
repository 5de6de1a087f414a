"""Labels that are unique, and can be typed in a list such as Cr1=1,Mn1=5."""

import re
from collections import Counter, defaultdict
from dataclasses import replace

from mixsite.crystal.crystal import Crystal
from mixsite.crystal.rows import listing

_UNSAFE = re.compile(r"[^\w()+*'.-]+", re.ASCII)


def with_unique_labels(crystal: Crystal) -> Crystal:
    """M1 for both Ge and Sb becomes M1_Ge and M1_Sb; O on two sites becomes O_1 and O_2."""
    occupants = [occupant for site in crystal.sites for occupant in site.occupants]
    labels = [_UNSAFE.sub("_", occupant.label) for occupant in occupants]
    elements = defaultdict(set)
    for label, occupant in zip(labels, occupants, strict=True):
        elements[label].add(occupant.element)
    labels = [
        f"{label}_{occupant.element}" if len(elements[label]) > 1 else label
        for label, occupant in zip(labels, occupants, strict=True)
    ]
    uses = Counter(labels)
    serials: Counter[str] = Counter()
    for index, label in enumerate(labels):
        if uses[label] > 1:
            while labels[index] in uses:
                serials[label] += 1
                labels[index] = f"{label}_{serials[label]}"
    renamed = [new for new, old in zip(labels, occupants, strict=True) if new != old.label]
    if not renamed:
        return crystal
    names = iter(labels)
    crystal = crystal.with_occupants(lambda one: replace(one, label=next(names)))
    note = f"Renamed repeated or unusable labels: {listing(renamed)}."
    return replace(crystal, notes=(*crystal.notes, note))
