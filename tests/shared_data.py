"""Public data sets that are kept beside the checkout. Without them, their tests are left out."""

import csv
import tarfile
from pathlib import Path

import pytest

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
HISTORIES = {"boston_bike_parking": "@id", "caribbean_faults": "ogc_fid", "vatspy_boundaries": "id"}

needs_shared_data = pytest.mark.shared_data


def read_table(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def unpack_history(name, folder):
    """The versions of a layer in order, and the publisher-independent facts about each."""
    with tarfile.open(DATA / "histories" / name / "versions.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return sorted(folder.rglob("*.geojson")), read_table(DATA / "histories" / name / "facts.csv")
