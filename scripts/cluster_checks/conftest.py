"""Checks with a real S3 server and real Ray nodes. scripts/check-cluster runs them."""

import os
import tempfile

import psutil
import pytest

if list(psutil.net_if_stats()) != ["lo"]:
    raise pytest.UsageError("these checks need a network namespace with loopback only: run scripts/check-cluster")

# The user's own Ray token, Ray cluster and AWS account must play no part.
for name in [name for name in os.environ if name.startswith(("AWS_", "RAY_", "XDG_"))]:
    del os.environ[name]
HOME_DIRECTORY = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
os.environ.update(
    HOME=HOME_DIRECTORY.name,
    RAY_TMPDIR=HOME_DIRECTORY.name,
    RAY_USAGE_STATS_ENABLED="0",
    # Two nodes and a job server start dozens of processes, which outlast Ray's timeouts on a small machine.
    RAY_DASHBOARD_STARTUP_TIMEOUT_S="400",
    RAY_DASHBOARD_SUBPROCESS_MODULE_WAIT_READY_TIMEOUT="400",
    RAY_worker_register_timeout_seconds="400",
    AWS_ACCESS_KEY_ID="dummy-key",
    AWS_SECRET_ACCESS_KEY="dummy-secret",
    AWS_EC2_METADATA_DISABLED="true",
)


@pytest.fixture(autouse=True)
def enter_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
