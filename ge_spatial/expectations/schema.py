"""Fields that came, went, or changed their type or width."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher

from ge_spatial.core.delivery import Delivery, field_of
from ge_spatial.core.names import find_column
from ge_spatial.core.profile import FieldProfile, Profile
from ge_spatial.core.record import Gauge
from ge_spatial.core.verdict import Alert, Code, Observation
from ge_spatial.core.wording import agree, counted, listed
from ge_spatial.expectations.ids import ExpectIdsToBeUnique
from ge_spatial.plugin.expectation import Field, SpatialExpectation

REWRITTEN = ("codes_added", "values_shifted", "bulk_change")
FIELD_REMOVED = Code("field_removed", "warn", rank=190, explains=("bulk_change",))
FIELD_ADDED = Code("field_added", "warn", rank=191)
FIELD_RETYPED = Code("field_retyped", "warn", rank=192, explains=REWRITTEN)
FIELD_NARROWED = Code("field_narrowed", "warn", rank=193, explains=REWRITTEN)

SHAPEFILE_LETTERS = 10
READ_FROM_TEXT = {"text", "date", "time", "nested"}
"""A column of text takes one of these types by what its values look like."""


class ExpectFieldsToBeStable(SpatialExpectation):
    """Expect the reference's fields, with their types and widths."""

    max_rare: float = Field(default=0.02, ge=0, le=1)
    """In a format with no schema, a tag on under this share of features comes and goes freely."""

    standard = True
    guards = (ExpectIdsToBeUnique,)

    def sentence(self) -> str:
        return "The layer must keep its fields, with their types and widths."

    def judge(self, delivery: Delivery) -> Iterator[Observation]:
        now, before = delivery.profile, delivery.before
        if before is None:
            yield from delivery.needs_history(
                1, FIELD_REMOVED, FIELD_ADDED, FIELD_RETYPED, FIELD_NARROWED
            )
            return
        # A lost id column is told by the rule on ids.
        aside = [*delivery.settings.id_columns, *before.id_columns, *delivery.settings.private]
        removed, added = (
            [name for name in self._only_in(one, other) if not find_column(name, aside)]
            for one, other in ((before, now), (now, before))
        )
        pairs = [(n, old, new) for n, new in now.fields.items() if (old := field_of(before, n))]
        retyped = [each for each in pairs if self._is_retyped(delivery, *each)]
        narrowed = [each for each in pairs if _is_narrowed(delivery, *each)]
        changed = len(removed) + len(added) + len(retyped) + len(narrowed)
        yield Gauge(label="Fields that changed", value=changed, high=0)
        if removed:
            yield _removed(removed, added, before, now)
        if added:
            yield FIELD_ADDED(
                f"{_the_fields(added)} {agree(len(added), 'is', 'are')} new. Check that whatever "
                f"loads the layer can take {agree(len(added), 'it', 'them')}.",
                max(now.fields[name].filled for name in added),
            )
        if retyped:
            changes = [f"{name} from {old.type} to {new.type}" for name, old, new in retyped]
            yield FIELD_RETYPED(
                f"{counted(len(retyped), 'field')} changed type: {listed(changes)}. Ask the "
                "supplier whether the export changed, or a value of the wrong kind got in.",
                max(new.filled for _, _, new in retyped),
            )
        for name, old, new in narrowed:
            yield FIELD_NARROWED(
                f"{counted(new.at_max_length or 0, 'value')} of {name} now stop at "
                f"{new.max_length} characters, where the longest had {old.max_length}. They were "
                "probably cut off: ask the supplier for a wider field.",
                new.at_max_length or 0,
            )

    def _only_in(self, one: Profile, other: Profile) -> list[str]:
        return [
            name
            for name, field in one.fields.items()
            if other.rows
            and field_of(other, name) is None
            and not ((one.schemaless or other.schemaless) and self._is_rare(field, one))
        ]

    def _is_rare(self, field: FieldProfile, profile: Profile) -> bool:
        alone = field.filled == 1 and 5 * self.max_rare * profile.rows > 1
        return alone or field.filled < self.max_rare * profile.rows

    def _is_retyped(
        self, delivery: Delivery, name: str, old: FieldProfile, new: FieldProfile
    ) -> bool:
        types, now = {old.type, new.type}, delivery.profile
        if len(types) == 1 or "empty" in types or (now.schemaless and self._is_rare(new, now)):
            return False
        if types == {"boolean", "number"}:  # some formats keep true and false as 1 and 0
            numbers = old.quantiles or new.quantiles
            return not (numbers and {numbers.min, numbers.max} <= {0, 1})
        return not types <= READ_FROM_TEXT or delivery.turnover(name) >= new.filled / 2


def lost_fields(delivery: Delivery, names: Sequence[str]) -> Iterator[Alert]:
    """For a rule that names fields. A name that the layer never had is refused before this."""
    absent = [name for name in names if name in delivery.profile.absent_columns]
    if absent and delivery.profile.rows:
        yield FIELD_REMOVED(
            f"{_the_fields(absent)} {agree(len(absent), 'is', 'are')} missing, so the rule on "
            f"{agree(len(absent), 'it', 'them')} cannot be checked. Ask the supplier to restore "
            f"{agree(len(absent), 'it', 'them')}, or change the suite.",
            delivery.profile.rows,
            rank=FIELD_REMOVED.rank + 5,
        )


def _is_narrowed(delivery: Delivery, name: str, old: FieldProfile, new: FieldProfile) -> bool:
    """Losing its one longest value also shortens a field, but leaves no pile at the new length."""
    if not (old.max_length and old.at_max_length and new.max_length and new.at_max_length):
        return False
    slices = [field_of(run.profile, name) for run in delivery.history.recent if delivery.feed]
    longest = min([old.max_length, *(past.max_length or 0 for past in slices if past)])
    pile, touched = new.at_max_length, delivery.turnover(name)
    return (
        new.max_length < longest
        and (old.at_max_length >= 3 or 5 <= new.max_length < longest - 1)
        and pile >= max(3 if new.max_length <= 0.8 * longest else 10, old.at_max_length / 2)
        and touched >= max(3, pile / 5, old.at_max_length / 2)
    )


def _the_fields(names: Sequence[str]) -> str:
    return f"The {agree(len(names), 'field', 'fields')} {listed(names)}"


def _removed(removed: list[str], added: list[str], before: Profile, now: Profile) -> Alert:
    renames = _renames(removed, added, before, now)
    gone = [name for name in removed if name not in renames]
    parts = [f"{_the_fields(gone)} {agree(len(gone), 'is', 'are')} gone."] * bool(gone)
    if renames:
        told = listed([f"{old} to {new}" for old, new in renames.items()], 3)
        cut = all(_is_cut(old, new) for old, new in renames.items())
        how = "truncated to ten letters, as a Shapefile does" if cut else "renamed"
        parts.append(
            f"{counted(len(renames), 'field')} {agree(len(renames), 'was', 'were')} "
            f"probably {how}: {told}."
        )
    return FIELD_REMOVED(
        f"{' '.join(parts)} Ask the supplier whether that was meant, and check whatever reads "
        f"{agree(len(removed), 'it', 'them')}.",
        max(before.fields[name].filled for name in removed),
        explains=("bulk_change", *["field_added"] * bool(renames)),
    )


def _renames(removed: list[str], added: list[str], before: Profile, now: Profile) -> dict[str, str]:
    """The likeliest pairs first, each name in one pair at most."""
    scored = [
        (_likeness(old, new, before.fields[old], now.fields[new]), old, new)
        for old in removed
        for new in added
    ]
    found: dict[str, str] = {}
    for score, old, new in sorted(scored, key=lambda each: -each[0]):
        if score >= 1 and old not in found and new not in found.values():
            found[old] = new
    return {old: found[old] for old in removed if old in found}


def _likeness(old: str, new: str, was: FieldProfile, now: FieldProfile) -> float:
    """1 or more takes matching values, or else a very similar name."""

    def near(one: float, other: float) -> bool:
        return abs(one - other) <= 0.1 * max(abs(one), abs(other))

    same_values = was.type == now.type and was.filled > 0
    same_values &= near(was.fill_rate, now.fill_rate) and near(was.distinct, now.distinct)
    if was.quantiles and now.quantiles:
        same_values &= near(was.quantiles.p50, now.quantiles.p50)
    elif was.codes and now.codes:
        same_values &= bool({*was.codes} & {*now.codes})
    spelling = SequenceMatcher(None, old.casefold(), new.casefold()).ratio()
    return same_values + _is_cut(old, new) + spelling / 0.85


def _is_cut(old: str, new: str) -> bool:
    """GDAL keeps ten letters, and ends a name that is already taken with a number instead."""
    stem = re.sub(r"_\d$|(?<=\D)\d\d$", "", new).casefold()
    return len(old) > SHAPEFILE_LETTERS == len(new) and old.casefold().startswith(stem)
