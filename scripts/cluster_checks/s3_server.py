"""An S3-compatible server, SeaweedFS, with one bucket."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil
from processes import start_process, wait_until
from pyarrow import fs

# weed names its Unix sockets in /tmp after its ports, so two runs with equal ports would share them across namespaces.
_PORTS = {
    service: 20_000 + 4 * (os.getpid() % 500) + index
    for index, service in enumerate(("master", "volume", "filer", "s3"))
}


@dataclass
class Bucket:
    host: str
    server: psutil.Popen

    def get_uri(self, path: str) -> str:
        return f"s3://{path}?endpoint_override={self.host}:{_PORTS['s3']}&scheme=http&region=us-east-1"

    def connect(self) -> fs.FileSystem:
        options = {"scheme": "http", "region": "us-east-1", "allow_bucket_creation": True}
        # The default timeout is 3 s, which a server on a busy machine can miss.
        return fs.S3FileSystem(endpoint_override=f"{self.host}:{_PORTS['s3']}", request_timeout=60, **options)

    def list_files(self, directory: str) -> set[str]:
        infos = self.connect().get_file_info(fs.FileSelector(directory, allow_not_found=True, recursive=True))
        return {info.path.removeprefix(f"{directory}/") for info in infos if info.is_file}

    def read_json(self, path: str) -> Any:
        with self.connect().open_input_stream(path) as stream:
            return json.loads(stream.read())

    def is_writable(self) -> bool:
        try:
            (file_system := self.connect()).create_dir("bucket")
            with file_system.open_output_stream("bucket/probe") as stream:
                stream.write(bytes(1 << 16))
        except OSError:
            return False
        return True


@contextmanager
def serve_bucket(directory: Path, host: str) -> Iterator[Bucket]:
    """Serve `s3://bucket` from `directory`, to the credentials in this process's environment only."""
    directory.mkdir(exist_ok=True)
    credentials = {"accessKey": os.environ["AWS_ACCESS_KEY_ID"], "secretKey": os.environ["AWS_SECRET_ACCESS_KEY"]}
    identity = {"name": "user", "credentials": [credentials], "actions": ["Admin"]}
    (directory / "s3.json").write_text(json.dumps({"identities": [identity]}))
    flags = f"-ip={host} -dir=. -s3 -s3.config=s3.json -master.telemetry=false -master.volumeSizeLimitMB=256"
    flags += "".join(f" -{service}.port={port}" for service, port in _PORTS.items())
    with (
        (directory / "server.log").open("a") as log,
        start_process("weed", "server", *flags.split(), "-volume.max=32", cwd=directory, stderr=log) as server,
    ):
        wait_until((bucket := Bucket(host, server)).is_writable, server)
        yield bucket
