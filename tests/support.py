"""Small layers, a real GX checkpoint to deliver them to, and the command line."""

import json
from dataclasses import dataclass

import geopandas as gpd
import great_expectations as gx
import numpy as np
import shapely
from typer.testing import CliRunner

import ge_spatial as gs
from ge_spatial.cli import app


def parcels(count=200, start=0):
    """Squares of 40 m on a grid near Hamburg. Place and values follow from the number."""
    numbers = np.arange(start, start + count)
    x, y = 565_000 + numbers % 50 * 50.0, 5_935_000 + numbers // 50 * 50.0
    fields = {
        "parcel_id": [f"P-{number:04}" for number in numbers],
        "owner": [f"owner {number % 97}" for number in numbers],
        "height": numbers * 7 % 31 + 0.5,
    }
    return gpd.GeoDataFrame(fields, geometry=shapely.box(x, y, x + 40, y + 40), crs="EPSG:25832")


def bow_tie(shape):
    west, south, east, north = shape.bounds
    return shapely.Polygon([(west, south), (east, north), (east, south), (west, north)])


class Layer:
    """A checkpoint on a DataFrame asset. Its history is kept under the name "layers.parcels"."""

    name = "layers.parcels"

    def __init__(
        self, *expectations, context=None, actions=(), store=None, engine="pandas", **standard
    ):
        """With no expectations it runs the standard suite, which takes the other arguments."""
        self.context = context or gx.get_context(mode="ephemeral")
        self.context.variables.progress_bars = {"globally": False}
        gs.install(self.context, store=store)
        asset = getattr(self.context.data_sources, f"add_{engine}")("layers").add_dataframe_asset(
            "parcels"
        )
        suite = gx.ExpectationSuite("parcels", list(expectations))
        self.suite = self.context.suites.add(
            suite if expectations else gs.standard_suite("parcels", **standard)
        )
        validation = gx.ValidationDefinition(
            name="parcels", data=asset.add_batch_definition_whole_dataframe("all"), suite=self.suite
        )
        self.checkpoint = self.context.checkpoints.add(
            gx.Checkpoint(
                name="weekly",
                validation_definitions=[self.context.validation_definitions.add(validation)],
                actions=list(actions),
            )
        )
        self.deliveries = 0

    def result(self, frame, **options):
        """GX's result. Each call is a new delivery, unless `delivery` says otherwise."""
        self.deliveries += 1
        with gs.run_options(**{"delivery": f"week {self.deliveries}", **options}):
            return self.checkpoint.run(batch_parameters={"dataframe": frame})

    def deliver(self, frame, **options):
        """The recorded `Run`."""
        result = self.result(frame, **options)
        assert gs.runs(result), result.describe()
        return gs.runs(result)[0]


def codes(run):
    return [finding.code for finding in run.findings]


@dataclass
class Ran:
    status: int
    out: str
    err: str

    @property
    def lines(self):
        return [json.loads(line) for line in self.out.splitlines()]


def cli(*arguments):
    """Run `ge-spatial` in this process."""
    result = CliRunner().invoke(app, [str(each) for each in arguments], catch_exceptions=False)
    return Ran(result.exit_code, result.stdout, result.stderr)
