"""Measuring a delivery's fields and ids by value, whatever format they came in."""

from ge_spatial.core.fields.ids import differ_in_zeros, identify
from ge_spatial.core.fields.scan import FieldBatch, FieldScan
from ge_spatial.core.fields.tally import FieldTally

__all__ = ["FieldBatch", "FieldScan", "FieldTally", "differ_in_zeros", "identify"]
