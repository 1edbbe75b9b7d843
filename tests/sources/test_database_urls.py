import pytest

from ge_spatial.core.urls import normalise_database_url, without_password


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("postgresql://ann:s3cret@db:5432/gis", "postgresql://ann:***@db:5432/gis"),
        ("postgres://ann@corp:p@s/s:#?@db/gis", "postgres://ann@corp:***@db/gis"),
        ("at postgres://ann:correct h@rse staple@db/gis", "at postgres://ann:***@db/gis"),
        ("postgres://ann:12/34@db/gis", "postgres://ann:***@db/gis"),
        ("postgres://db:1/gis?password=a@b&user=ann", "postgres://db:1/gis?password=***&user=ann"),
        ("host=db password='a b' user=ann", "host=db password=*** user=ann"),
        (
            "https://host/a.fgb?sv=1&X-Amz-Signature=ab",
            "https://host/a.fgb?sv=1&X-Amz-Signature=***",
        ),
        ("from s3://a:b@c to s3://d:e@f", "from s3://a:***@c to s3://d:***@f"),
    ],
)
def test_passwords_are_hidden(text, expected):
    assert without_password(text) == expected


@pytest.mark.parametrize(
    "text", ["postgresql://ann@db:5432/gis", "http://host:80/a@2x.fgb", "sqlite:///C:/a@b.db"]
)
def test_other_addresses_are_unchanged(text):
    assert without_password(text) == text


def test_postgresql_uses_psycopg_unless_told_otherwise():
    assert normalise_database_url("postgres://db/gis") == "postgresql+psycopg://db/gis"
    assert normalise_database_url("postgresql://db/gis") == "postgresql+psycopg://db/gis"
    assert normalise_database_url("postgresql+pg8000://db/gis") == "postgresql+pg8000://db/gis"
