"""Tables as people save them: lists of ids, and layers in delimited text."""

from ge_spatial.sources.tables.delimited import Delimited, read_delimited
from ge_spatial.sources.tables.id_lists import read_ids

__all__ = ["Delimited", "read_delimited", "read_ids"]
