"""MinIO, a real S3 server, on loopback. scripts/test-peers.sh installs it, and runs it where there is no network."""

import contextlib
import subprocess
import urllib.error
import urllib.request
from collections.abc import Iterator
from pathlib import Path

import boto3  # type: ignore[import-untyped]

from tests.support.paths import TOOLS
from tests.support.ports import ReservedPort
from tests.support.s3_mock import ACCESS_KEY, SECRET_KEY
from tests.support.stores import Store
from tests.support.waiting import wait_until


class MinioStore(Store):
    """A prefix in the bucket `bkt`. `client` is boto3's."""

    def __init__(self, server_url: str, prefix: str) -> None:
        self.server_url, self.prefix, self.url = server_url, f"{prefix}/", f"s3://bkt/{prefix}"
        keys = {"aws_access_key_id": ACCESS_KEY, "aws_secret_access_key": SECRET_KEY}
        self.client = boto3.client("s3", endpoint_url=server_url, region_name="us-east-1", **keys)

    def environment(self, through: str | None = None) -> dict[str, str]:
        endpoint = through or str(self.server_url)
        return {"AWS_ENDPOINT_URL": endpoint, "AWS_ACCESS_KEY_ID": ACCESS_KEY, "AWS_SECRET_ACCESS_KEY": SECRET_KEY}

    def rclone(self, *words: str | Path) -> list[str | Path]:
        """A command in which `:s3:bkt` is the bucket."""
        flags = f"--s3-provider=Minio --s3-endpoint={self.server_url} --s3-access-key-id={ACCESS_KEY}"
        return [TOOLS / "peers/bin/rclone", *words, *flags.split(), f"--s3-secret-access-key={SECRET_KEY}", "--config="]

    def names(self) -> list[str]:
        pages = self.client.get_paginator("list_objects_v2").paginate(Bucket="bkt", Prefix=self.prefix)
        return [item["Key"].removeprefix(self.prefix) for page in pages for item in page.get("Contents", [])]

    def read(self, name: str) -> bytes:
        return bytes(self.client.get_object(Bucket="bkt", Key=self.prefix + name)["Body"].read())

    def write(self, name: str, data: bytes) -> None:
        self.client.put_object(Bucket="bkt", Key=self.prefix + name, Body=data)

    def delete(self, name: str) -> None:
        self.client.delete_object(Bucket="bkt", Key=self.prefix + name)

    def unfinished(self) -> list[str]:
        uploads = self.client.list_multipart_uploads(Bucket="bkt").get("Uploads", [])
        return [upload["Key"] for upload in uploads if upload["Key"].startswith(self.prefix)]


def _is_ready(url: str) -> bool:
    try:
        with urllib.request.urlopen(f"{url}/minio/health/cluster"):
            return True
    except (urllib.error.URLError, ConnectionError):
        return False


@contextlib.contextmanager
def minio_server(folder: Path) -> Iterator[str]:
    """Gives the URL of a server that has the empty bucket `bkt`."""
    port = ReservedPort()
    url = f"http://{port.address}"
    environment = {"MINIO_ROOT_USER": ACCESS_KEY, "MINIO_ROOT_PASSWORD": SECRET_KEY, "HOME": str(folder)}
    environment |= {"MINIO_UPDATE": "off", "MINIO_BROWSER": "off"}
    (folder / "data").mkdir(parents=True)
    command = [str(TOOLS / "peers/bin/minio"), "server", str(folder / "data"), "--address", port.address, "--quiet"]
    with contextlib.closing(port), subprocess.Popen(command, env=environment, stdin=subprocess.DEVNULL) as server:
        try:
            wait_until(lambda: server.poll() is not None or _is_ready(url), "MinIO to start", timeout=90)
            MinioStore(url, "").client.create_bucket(Bucket="bkt")
            yield url
        finally:
            server.kill()
