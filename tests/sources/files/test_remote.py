"""Addresses, on a loopback server that speaks plain HTTP and as much of S3 as reading needs."""

import gzip
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlsplit

import pytest

from ge_spatial.core.errors import CheckError
from ge_spatial.sources import open_source
from tests.formats import layer, read, write

FRAME = layer(["POINT (1 2)", "POINT (3 4)"], code=["a", "b"])


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        address = urlsplit(self.path)
        path, query = self.server.root / unquote(address.path)[1:], parse_qs(address.query)
        status, headers, body = 200, {}, b""
        if "list-type" in query:
            body = self.listing(path, query.get("prefix", [""])[0])
        elif path.is_file():
            body = path.read_bytes()
        else:
            status = 404
        if wanted := self.headers.get("Range"):
            first, last = map(int, wanted.removeprefix("bytes=").split("-"))
            headers["Content-Range"] = f"bytes {first}-{last}/{len(body)}"
            status, body = 206, body[first : last + 1]
        if "gzip" in query:
            headers["Content-Encoding"], body = "gzip", gzip.compress(body)
        self.send_response(status)
        for name, value in {**headers, "Content-Length": len(body)}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body[: -5 if "cut" in query else None])

    do_HEAD = do_GET

    def listing(self, bucket, prefix):
        files = {p.relative_to(bucket).as_posix(): p for p in bucket.rglob("*") if p.is_file()}
        found = [
            f"<Contents><Key>{key}</Key><Size>{path.stat().st_size}</Size></Contents>"
            for key, path in files.items()
            if key.startswith(prefix)
        ]
        count = f"<KeyCount>{len(found)}</KeyCount>"
        return f"<ListBucketResult>{count}{''.join(found)}</ListBucketResult>".encode()

    def log_message(self, *_):
        pass


@pytest.fixture
def host(tmp_path, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.root, host = tmp_path, f"127.0.0.1:{server.server_port}"
        settings = {
            "AWS_ACCESS_KEY_ID": "test",
            "AWS_SECRET_ACCESS_KEY": "test",
            "AWS_REGION": "eu-west-1",
            "AWS_ENDPOINT_URL_S3": f"http://{host}",
            "AWS_EC2_METADATA_DISABLED": "true",
            "no_proxy": "127.0.0.1",
        }
        for name, value in settings.items():
            monkeypatch.setenv(name, value)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield host
        server.shutdown()


@pytest.mark.parametrize("kind", ["gpkg", "shp", "zip", "geojson", "fgb", "parquet", "csv"])
def test_an_address_gives_what_the_file_gives(tmp_path, host, kind):
    path = write(FRAME, tmp_path / "bucket", kind, "my plots")
    for address in (f"http://{host}/bucket/my%20plots.{kind}?v=2", f"s3://bucket/{path.name}"):
        assert read(address) == read(path)
        remote, local = open_source(address), open_source(path.as_uri())
        assert (remote.name, remote.crs) == (local.name, local.crs)


@pytest.mark.parametrize("kind", ["parts", "gdb"])
def test_a_folder_is_read_from_an_object_store(tmp_path, host, kind):
    path = write(FRAME, tmp_path / "bucket", kind)
    assert read(f"s3://bucket/{path.name}/") == read(path)


def test_each_opening_gets_the_current_file(tmp_path, host):
    for rows in (2, 1):
        write(FRAME[:rows], tmp_path, "geojson")
        assert read(f"http://{host}/plots.geojson?gzip=1").num_rows == rows


def test_a_download_that_stops_early_is_refused(tmp_path, host):
    (tmp_path / "a.csv").write_text("lon,lat\n1,2\n3.123456,4.123456\n")
    with pytest.raises(CheckError, match="cut short"):
        read(f"http://{host}/a.csv?cut=1")


def test_failures_are_named_and_secrets_are_not(tmp_path, host):
    (tmp_path / "bucket").mkdir()
    for address, message in [
        (f"http://ann:hunter2@{host}/a.gpkg?token=hunter2", "answered 404"),
        ("s3://test:hunter2@bucket/a.gpkg", "does not exist"),
        (f"mysql://ann:hunter2@{host}/gis", "An address starts with"),
    ]:
        with pytest.raises(CheckError, match=message) as raised:
            read(address)
        assert "hunter2" not in str(raised.value)
