import pytest

from tests.support import parcels


@pytest.fixture
def deliveries():
    """In the working folder: a whole layer, the next week's, and one cut short."""
    for name, count in (("whole", 200), ("next", 203), ("short", 150)):
        parcels(count).to_file(f"{name}.gpkg", layer="parcels")
