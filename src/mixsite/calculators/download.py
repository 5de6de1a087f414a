"""Downloads SSSP's PBEsol library from the Materials Cloud Archive, as aiida-pseudo does."""

import hashlib
import io
import json
from pathlib import Path, PurePosixPath

from mixsite.cache import cache_folder
from mixsite.errors import MixsiteError
from mixsite.files import write_file

NAME = "SSSP_1.3.0_PBEsol_efficiency"
# One version of the record, not the latest: new files would mean new store keys.
RECORD = "https://archive.materialscloud.org/api/records/rcyfm-68h65"


def pbesol_folder() -> Path:
    return cache_folder() / "pseudopotentials" / NAME


def download_pbesol(record: str = RECORD) -> Path:
    """Fetch the files and their table, unless that is done. Each file must have the table's MD5."""
    import tarfile
    from http.client import HTTPException
    from urllib.request import urlopen

    def get(name: str) -> bytes:
        with urlopen(f"{record}/files/{name}/content", timeout=60) as response:
            return response.read()

    folder = pbesol_folder()
    table_path = folder / f"{NAME}.json"
    if table_path.exists():
        return folder
    try:
        table = get(table_path.name)
        wanted = {entry["filename"]: entry["md5"] for entry in json.loads(table).values()}
        contents = {}
        with tarfile.open(fileobj=io.BytesIO(get(f"{NAME}.tar.gz"))) as archive:
            for member in archive:
                name = PurePosixPath(member.name).name
                if name in wanted and member.isfile() and (file := archive.extractfile(member)):
                    contents[name] = file.read()
        for name, md5 in wanted.items():
            if hashlib.md5(contents.get(name, b""), usedforsecurity=False).hexdigest() != md5:
                raise ValueError(f"{name} does not have the checksum in SSSP's table")
    except (OSError, ValueError, KeyError, EOFError, HTTPException, tarfile.TarError) as error:
        raise MixsiteError(
            f"{NAME}: cannot be downloaded from {record} ({error}). Try again, or unpack "
            f"{NAME}.tar.gz into a folder, put {NAME}.json beside the files, and set "
            "dft.pseudopotentials to that folder."
        ) from error
    # The table goes last: it marks the folder as complete.
    for name, content in (contents | {table_path.name: table}).items():
        write_file(folder / name, content)
    return folder
