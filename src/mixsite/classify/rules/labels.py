"""The labelled list of a collection's compounds, and the samples that the networks learn from."""

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from mixsite.classify.feature_tables import header, read_table
from mixsite.classify.rules.definitions import Definitions
from mixsite.classify.settings import OTHER, TYPES, Limits
from mixsite.classify.split import hash_fraction
from mixsite.errors import MixsiteError
from mixsite.files import PathLike, atomic_path


def label_compounds(
    sites: PathLike, frameworks: PathLike, definitions: PathLike | None, limits: Limits
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The readable files within the limits, and the unreadable ones with the reasons.

    The first table is indexed by the file's place in the collection. Its column `definitions` has
    the type by space group and Wyckoff sites, and `corrected` the type by the geometric rules.
    A type that the user defined has no such rule, and stands as it is.
    """
    table = read_table(sites, "sites").to_pandas()
    checked = read_table(frameworks, "frameworks").to_pandas()
    if not table["file"].equals(checked["file"]):
        raise MixsiteError(
            f"{sites}: the collection changed while it was being read. Delete this file and "
            f"{frameworks}, and run again."
        )
    table["error"] = table["error"].fillna(checked["error"])
    table["corrected"] = checked["framework"]
    failed = table["error"].notna()
    unreadable, table = table.loc[failed, ["file", "error"]], table[~failed].drop(columns="error")
    table = table.astype(dict.fromkeys(["elements", "atoms", "sites", "space_group"], int))
    for column, most in limits:
        if most is not None:
            table = table[table[column] <= most]

    known = Definitions(definitions)
    table["definitions"] = list(map(known.match, table["space_group"], table["wyckoff"]))
    own = ~table["definitions"].isin([*TYPES, OTHER])
    table["corrected"] = table["corrected"].mask(own, table["definitions"])
    return table, unreadable


def write_compounds(compounds: pd.DataFrame, path: PathLike) -> None:
    table = pa.Table.from_pandas(compounds.reset_index(names="place"), preserve_index=False)
    with atomic_path(path) as scratch:
        pq.write_table(table.replace_schema_metadata(header("compounds")), scratch)


def read_compounds(path: PathLike) -> pd.DataFrame:
    return read_table(path, "compounds").to_pandas().set_index("place")


def matched_sample(table: pd.DataFrame, labels: pd.Series, ratio: int = 1) -> pd.Series:
    """Marks all typed compounds, and `ratio` times as many others.

    Others are drawn to match the typed compounds' numbers of Wyckoff sites, so that counting
    sites is no use to a network. Where they run short, others of any size make up the total.
    """
    typed = labels != OTHER
    sites = table["sites"]
    quota = ratio * sites.map(sites[typed].value_counts()).fillna(0)
    others = pd.DataFrame({"hash": table["file"].map(hash_fraction), "sites": sites})[~typed]
    others["surplus"] = others.groupby("sites")["hash"].rank(method="first") > quota[~typed]
    drawn = others.sort_values(["surplus", "hash"]).index[: ratio * int(typed.sum())]
    return typed | table.index.isin(drawn)
