"""The public ways to list and write a space, which anneal an Ewald selection past the budget."""

from mixsite.files import PathLike
from mixsite.lattice.configurations import Configurations
from mixsite.lattice.orderings import Orderings
from mixsite.orderings import enumeration, storage
from mixsite.orderings.space import Progress, Space


def enumerate_configurations(space: Space, progress: Progress | None = None) -> Configurations:
    """The canonical configurations that the space's settings select.

    Where `space.annealed`, they are the best that annealing finds, and better ones may exist.
    """
    if not (isinstance(space, Space) and space.annealed):
        return enumeration.enumerate_configurations(space, progress)
    from mixsite.sampling.lowest_ewald_search import anneal_ewald

    return anneal_ewald(space, progress)


def write_configurations(
    source: Space | Configurations | Orderings, path: PathLike, progress: Progress | None = None
) -> int:
    """Write to `.parquet`, `.extxyz`, another format of ASE's such as `.vasp` or, without a suffix,
    a folder of CIFs. Returns the rows.

    A space with no selection is streamed, so it need not fit in memory.
    """
    return storage.write_configurations(source, path, progress, select=enumerate_configurations)
