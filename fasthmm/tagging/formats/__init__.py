"""File formats. The one called "name" is the class `Name` in the file ``name.py``."""

import functools
import pkgutil
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from fasthmm.tagging.formats.format import Format

# Listed by name, so that the command line can offer them without importing Numba.
UNTAGGED = ["text", "lines", "tokens"]
TAGGED = ["conllu", "vertical", "columns", "slash"]
RECORDS = ["jsonl", "csv", "tsv", "parquet"]  # read for one field's text, and written with tags

# The extensions of formats that need an extra, and so are imported only for a file of their own.
OPTIONAL = {".parquet": "parquet", ".pq": "parquet"}

# For a file whose extension names no format.
DEFAULT_UNTAGGED, DEFAULT_TAGGED = "text", "slash"


@functools.cache
def named(name: str | None) -> type["Format"]:
    """Return the format of a name, which must have been settled."""
    assert name is not None
    return pkgutil.resolve_name(f"{__name__}.{name}:{name.capitalize()}")  # type: ignore[no-any-return]
