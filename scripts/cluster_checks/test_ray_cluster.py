"""Two nodes from `ray start`, each in its own network namespace, with token authentication and the job server."""

import json
import os
import shutil
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

import psutil
import pytest
from processes import kill_process_tree, run_command, start_process, wait_until
from s3_server import Bucket, serve_bucket

from rlsuite.storage.files import read_progress

HEAD_IP, WORKER_IP = "10.0.0.1", "10.0.0.2"
ADDRESS = f"{HEAD_IP}:6379"
# It records the node of each trial.
ENV_SOURCE = """
import pathlib, ray
from gymnasium.envs.classic_control import CartPoleEnv

class Pole(CartPoleEnv):
    def __init__(self):
        super().__init__()
        if ray.is_initialized() and ray.get_runtime_context().get_actor_id():
            pathlib.Path({directory!r}, ray.util.get_node_ip_address()).touch()
"""
TRAIN_COMMAND = "rlsuite train custom_env --env pole.py:Pole --set env.max_episode_steps=50 execution=eager".split()  # noqa: SIM905


class Cluster(NamedTuple):
    bucket: Bucket
    worker: psutil.Popen


def start_node(stack, log_path, *flags, prefix=()):
    command = *prefix, "ray", "start", "--block", "--num-cpus=1", "--object-store-memory=100000000", *flags
    log = stack.enter_context(log_path.open("w"))
    node = stack.enter_context(
        start_process(*command, stdout=log, stderr=log, env=os.environ | {"PYTHONUNBUFFERED": "1"})
    )
    wait_until(lambda: "Ray runtime started" in log_path.read_text(), node)
    return node


def create_worker_namespace(stack):
    """Return the prefix of a command that runs there. It is linked to this namespace only, and has another home."""
    holder = stack.enter_context(start_process("unshare", "--net", "--mount", "sleep", "infinity"))
    wait_until(lambda: holder.name() == "sleep", holder)
    prefix = "nsenter", f"--target={holder.pid}", "--net", "--mount"
    run_command(*f"ip link add name eth0 type veth peer name eth0 netns {holder.pid}".split())
    for side, ip in (((), HEAD_IP), (prefix, WORKER_IP)):
        run_command(*side, "sh", "-ec", f"ip address add {ip}/30 dev eth0; ip link set eth0 up; ip link set lo up")
    run_command(*prefix, "mount", "-t", "tmpfs", "tmpfs", Path.home())
    return prefix


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    directory = tmp_path_factory.mktemp("cluster")
    # Without this file, which `ray up` also writes, Ray's job server asks cloud metadata addresses where it runs.
    Path.home().joinpath("ray_bootstrap_config.yaml").write_text("provider: {type: local}")
    run_command("ray", "get-auth-token", "--generate")
    shutil.copy(Path.home() / ".ray/auth_token", directory)
    with ExitStack() as stack:
        prefix = *create_worker_namespace(stack), "env", f"RAY_AUTH_TOKEN_PATH={directory}/auth_token"
        bucket = stack.enter_context(serve_bucket(directory / "s3", HEAD_IP))
        start_node(stack, directory / "head.log", "--head", f"--node-ip-address={HEAD_IP}")
        flags = f"--address={ADDRESS}", f"--node-ip-address={WORKER_IP}"
        yield Cluster(bucket, start_node(stack, directory / "worker.log", *flags, prefix=prefix))


@pytest.fixture
def project(tmp_path):
    """Return a directory with the environment's file, which only the head can see."""
    (path := Path.home() / tmp_path.name).mkdir()
    (tmp_path / "nodes").mkdir()
    (path / "pole.py").write_text(ENV_SOURCE.format(directory=str(tmp_path / "nodes")))
    return path


@pytest.mark.parametrize("variables", [{"HOME": "/nonexistent"}, {"RAY_AUTH_TOKEN": "wrong"}], ids=["none", "wrong"])
def test_joining_without_the_token_is_refused(cluster, variables):
    command = "rlsuite", "train", "corridor_reinforce", "--address", ADDRESS
    output = run_command(*command, expected_status=2, env=os.environ | variables)
    assert "ray get-auth-token" in output
    assert "Traceback" not in output


def test_run_directory_that_a_node_cannot_see_is_refused(cluster, project):
    output = run_command("rlsuite", "train", "corridor_reinforce", "--address", ADDRESS, expected_status=2, cwd=project)
    assert f"the node {WORKER_IP} cannot see" in output


def test_submitted_sweep_trains_on_both_nodes(cluster, project):
    flags = "--sweep", "--samples", 4, "--time", 5, "--out", "sweep", "--storage", cluster.bucket.get_uri("bucket/runs")
    submit_command = "ray", "job", "submit", "--address", "http://127.0.0.1:8265", "--working-dir", project, "--"
    assert "Repeat it" in run_command(*submit_command, *TRAIN_COMMAND, *flags)
    summary = cluster.bucket.read_json("bucket/runs/sweep/summary.json")
    assert len(summary["trials"]) == 4
    assert {trial["status"] for trial in summary["trials"]} <= {"finished", "pruned"}
    assert f"{summary['best']['folder']}/policy/best.safetensors" in cluster.bucket.list_files("bucket/runs/sweep")
    assert {path.name for path in Path("nodes").iterdir()} == {HEAD_IP, WORKER_IP}


def test_trial_of_a_killed_node_continues_from_s3_on_the_other(cluster, project):
    """This ends the worker node, so it is the last test."""
    flags = "--seeds", 2, "--time", 90, "--out", "run", "--storage", cluster.bucket.get_uri("bucket/runs")
    curves = {f"trials/seed-{seed}/progress.csv" for seed in range(2)}
    with start_process(*TRAIN_COMMAND, *flags, "--address", ADDRESS, cwd=project) as process:
        wait_until(lambda: curves <= cluster.bucket.list_files("bucket/runs/run"), process)
        trials = json.loads((project / "run/summary.json").read_text())["trials"]
        assert [trial["status"] for trial in trials] == ["running"] * 2
        first_rows = [read_progress(project / "run" / trial["folder"])[0] for trial in trials]
        kill_process_tree(cluster.worker)
        assert process.wait() == 0
    trials = cluster.bucket.read_json("bucket/runs/run/summary.json")["trials"]
    assert [trial["status"] for trial in trials] == ["finished"] * 2
    # A trial that had restarted without its checkpoint would have rewritten its first row.
    assert [read_progress(project / "run" / trial["folder"])[0] for trial in trials] == first_rows
