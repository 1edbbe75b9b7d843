"""Fields as the supplier has promised them."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from ge_spatial.core.delivery import Delivery, field_of
from ge_spatial.core.features import Features
from ge_spatial.core.labels import Mask
from ge_spatial.core.missing_values import bits_of
from ge_spatial.core.names import find_column
from ge_spatial.core.profile import FieldType
from ge_spatial.core.record import Gauge
from ge_spatial.core.verdict import Code, Observation
from ge_spatial.core.wording import agree, counted, listed
from ge_spatial.expectations.schema import READ_FROM_TEXT
from ge_spatial.plugin.expectation import Field, SpatialExpectation

CONTRACT_MISMATCH = Code(
    "contract_mismatch",
    "fail",
    rank=250,
    explains=("field_removed", "field_added", "field_retyped", "fill_rate_fell"),
    measure="10: items not compliant with the conceptual schema",
)


class ExpectFieldsToMatchContract(SpatialExpectation):
    """Expect the declared fields, with their types, and a value wherever one is required."""

    fields: dict[str, FieldType]
    """Such as {"owner": "text", "height": "number"}."""
    required: list[str] = Field(default=[])
    """Fields that need a value in every row."""
    allow_others: bool = False
    """Whether the layer may have fields that the contract does not name."""

    uses_history = False

    def sentence(self) -> str:
        filled = f", with {listed(self.required)} always filled" if self.required else ""
        return f"The layer must have the contract's {counted(len(self.fields), 'field')}{filled}."

    def judge(self, delivery: Delivery) -> Iterator[Observation]:
        profile, promised = delivery.profile, list(dict.fromkeys([*self.fields, *self.required]))
        columns = [
            name for name in delivery.source.schema.names if name != delivery.source.geometry
        ]
        problems = [f"{name} is missing" for name in promised if not find_column(name, columns)]
        for name, wanted in self.fields.items():
            field = field_of(profile, name)
            if field and not _fits(field.type, wanted, delivery, name):
                problems.append(f"{name} is {field.type}, not {wanted}")
        if not self.allow_others:
            others = [name for name in delivery.fields(None) if not find_column(name, promised)]
            problems += [f"{name} is not in the contract" for name in others]
        problems += [
            f"{name} is private, so its values cannot be checked"
            for name in self.required
            if find_column(name, profile.private_fields)
        ]
        whole_layer = bool(problems)
        fields = {name: profile.fields[name] for name in delivery.fields(self.required)}
        gaps = {name: field.applicable - field.filled for name, field in fields.items()}
        problems += [
            f"{counted(count)} {agree(count, 'has', 'have')} no {name}"
            for name, count in gaps.items()
            if count
        ]
        yield Gauge(label="Breaches of the contract", value=len(problems), high=0)
        if problems:
            yield CONTRACT_MISMATCH(
                f"The delivery breaks its contract: {listed(problems, 8)}. Ask the supplier to "
                "correct it, or agree a new contract.",
                profile.rows if whole_layer else _lacking(delivery, list(gaps)),
            )


def _fits(found: FieldType, wanted: FieldType, delivery: Delivery, name: str) -> bool:
    if wanted == "text" and found in READ_FROM_TEXT:
        schema = delivery.source.schema
        stored = schema.field(find_column(name, schema.names)).type
        return found == "text" or "string" in str(stored).partition("<")[0]
    return found in (wanted, "empty")


def _lacking(delivery: Delivery, names: list[str]) -> Features:
    snapshot = delivery.measurement.snapshot
    places = [snapshot.header.fields.index(name) for name in names]

    def lacks(piece: pa.Table) -> Mask:
        bits = np.unpackbits(bits_of(piece.to_batches()[0]), axis=1, bitorder="little")
        return np.asarray(bits[:, places].any(axis=1))

    return snapshot.select(lacks)
