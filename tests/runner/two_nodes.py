"""A real cluster of two nodes on loopback, whose second node dies in mid-sweep. Run by test_cluster_runs.py."""

import json
import subprocess
import sys
import time
from pathlib import Path

from ray.cluster_utils import Cluster

from rlsuite.ray_runtime.private_api import isolate_new_nodes
from rlsuite.storage.files import read_progress

# It records which node runs it, and the path from which that node imported rlsuite.
ENV_SOURCE = f"""
import pathlib, ray, rlsuite
from gymnasium.envs.classic_control import CartPoleEnv
from envs.limits import STEPS

class Pole(CartPoleEnv):
    def __init__(self, max_episode_steps=STEPS):
        super().__init__()
        if ray.is_initialized() and ray.get_runtime_context().get_actor_id():
            node = ray.get_runtime_context().get_node_id()
            pathlib.Path({str(Path("nodes").absolute())!r}, node).write_text(rlsuite.__file__)
"""


def read_trials():
    return json.loads(Path("run/summary.json").read_text())["trials"]


def main(cluster):
    for directory in ("code/envs", "nodes"):
        Path(directory).mkdir(parents=True)
    Path("code/pole.py").write_text(ENV_SOURCE)
    Path("code/envs/limits.py").write_text("STEPS = 50")
    with isolate_new_nodes():
        cluster.add_node(num_cpus=1, include_dashboard=False)
        second_node = cluster.add_node(num_cpus=1)
    argv = [
        sys.executable,
        "-m",
        "rlsuite",
        "train",
        "custom_env",
        "--env",
        f"{Path.cwd()}/code/pole.py:Pole",
        "--address",
        cluster.address,
    ]

    # This path leads into each process's own directory.
    rejected = subprocess.run(
        [*argv, "--out", "no", "--storage", "/proc/self/cwd/own"], cwd="code", capture_output=True, text=True
    )
    assert (rejected.returncode, "cannot see" in rejected.stderr, Path("code/no").exists()) == (2, True, False), (
        rejected.stderr
    )

    flags = "--out run --storage shared --grid lr=3e-4,4e-4,5e-4 --time 10 --set env.max_episode_steps=200"
    with subprocess.Popen([*argv, *flags.split()]) as process:
        while len({path.parts[3] for path in Path("shared").glob("run/trials/*/checkpoint_*/trial.json")}) < 2:
            assert process.poll() is None
            time.sleep(0.1)
        first_rows = {trial["folder"]: read_progress(Path("run", trial["folder"]))[:1] for trial in read_trials()[:2]}
        assert [trial["status"] for trial in read_trials()] == ["running", "running", "waiting"]
        cluster.remove_node(second_node, allow_graceful=False)
    assert process.returncode == 0
    assert [trial["status"] for trial in read_trials()] == ["finished"] * 3
    for directory, first_row in first_rows.items():
        rows = read_progress(Path("run", directory))
        steps = [row["env_steps"] for row in rows]
        # A trial that had restarted without its checkpoint would have rewritten its first row.
        assert (rows[0]["timestamp"], steps) == (first_row[0]["timestamp"], sorted(set(steps)))
    module_paths = [path.read_text() for path in Path("nodes").iterdir()]
    assert len(module_paths) == 2
    assert all("py_modules_files" in path for path in module_paths), module_paths


if __name__ == "__main__":
    nodes = Cluster()
    try:
        main(nodes)
    finally:
        nodes.shutdown()
