"""Kinds of layer, and how untidy their ordinary deliveries are."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

UTM, DEGREES = "EPSG:25832", "EPSG:4326"


@dataclass(frozen=True)
class Kind:
    """Rates are shares of the layer, for each delivery."""

    name: str
    features: int
    shape: Literal["point", "line", "polygon"]
    crs: str
    centre: tuple[float, float]
    radius: float
    """Of the layer, in metres."""
    size: float = 15
    """The radius of a feature, in metres."""
    ids: bool = True
    drops: float = 0.001
    adds: float = 0.0015
    edits: float = 0.01
    bursts: float = 0.3
    """The standard deviation of the logarithm of those three rates."""
    idle: float = 0
    """The chance of a delivery in which nothing has changed."""
    retirements: bool = False
    """Whether nine drops in ten come with a retirement."""
    bare: float = 0
    """How much likelier a new row is to lack a value."""
    season: float = 0
    """How far the count swings each way, over 52 deliveries."""
    rounds: float = 0.05
    """The chance of an export with coordinates rounded to about 10 cm."""
    stamped: bool = False
    """Whether every row carries the time of the export."""
    numbered: bool = False
    """Whether every row carries its row number, which each export deals out again."""
    feed: bool = False
    weekend: float = 1
    """A feed's volume on Saturday and Sunday."""
    swing: float = 0
    """The standard deviation of the logarithm of a feed's volume."""
    lost_fixes: float = 0
    """The share of a feed's rows at (0, 0), and again the share with no geometry."""


KINDS = [
    Kind("districts", 40, "polygon", DEGREES, (16, 48), 150e3, 6000, edits=0.04, idle=0.3),
    Kind("chargers", 120, "point", DEGREES, (5, 52), 12e3, adds=0.02, drops=0.003, bare=0.25),
    Kind("village", 300, "polygon", UTM, (565e3, 5935e3), 1500, retirements=True, drops=0.004),
    Kind("islands", 600, "polygon", DEGREES, (180, -17), 400e3, 300, idle=0.15),
    Kind("campsites", 800, "point", DEGREES, (3, 45), 300e3, season=0.04),
    Kind("buildings", 1500, "polygon", DEGREES, (-71, 42), 6e3, 8, ids=False, rounds=0.2),
    Kind("shops", 2000, "point", DEGREES, (-98, 38), 1800e3, adds=0.03, drops=0.005, bare=0.15),
    Kind("roads", 3000, "line", UTM, (500e3, 5500e3), 60e3, 200, drops=0.002, bursts=1),
    Kind("trees", 5000, "point", UTM, (690e3, 5335e3), 8e3, ids=False, numbered=True),
    Kind("addresses", 50_000, "point", UTM, (550e3, 5800e3), 90e3, stamped=True, bursts=0.6),
    Kind("sensors", 500, "point", DEGREES, (151, -34), 20e3, feed=True, swing=0.01),
    Kind(
        "trips",
        2500,
        "point",
        DEGREES,
        (-0.1, 51.5),
        15e3,
        ids=False,
        feed=True,
        weekend=0.55,
        swing=0.06,
        lost_fixes=0.002,
    ),
]
