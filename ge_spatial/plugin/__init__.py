"""Everything that rests on GX's internals."""

# Importing GX registers our expectations, which import this package's modules. So GX comes first,
# while none of those modules is half loaded.
import great_expectations  # noqa: F401
