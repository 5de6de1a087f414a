"""What is said of the crystal itself: its listed cell, and its structure type."""

from mixsite.outputs import Files
from mixsite.report.records import CifSite, ListedCell, StructureType
from mixsite.study.outline import Outline


def describe_cell(outline: Outline, rows: int) -> Files:
    """`rows` is the number of configurations listed."""
    # By crystallographic site, which the space's own summary merges where species exchange.
    sites = {
        site.label: CifSite(
            positions=outline.space.geometry.labels.count(site.label),
            occupancies={one.element: one.occupancy for one in site.occupants}
            | {"vacancy": round(1 - sum(one.occupancy for one in site.occupants), 9)},
        )
        for site in outline.crystal.sites
    }
    return {ListedCell.PATH: ListedCell(**outline.space.summary(), rows=rows, cif_sites=sites)}


def name_structure_type(outline: Outline) -> Files:
    from mixsite.classify.classifier import classify

    (verdict,) = classify(outline.crystal)
    record = StructureType(
        type=verdict.type, probability=verdict.probability, unsure=verdict.unsure
    )
    return {record.PATH: record}
