import re
import subprocess
import sys
from pathlib import Path

import rlsuite

EXAMPLES = Path(__file__).parents[2] / "examples"


def test_own_network_learns_the_example_environment(tmp_path):
    settings = {"env": f"{EXAMPLES}/delivery_env.py:Delivery", "model": f"{EXAMPLES}/own_network.py:RowNetwork"}
    summary = rlsuite.train("custom_env", **settings, steps=12_000, lr=0.005, out=tmp_path / "run")
    # Random actions earn 2.5, and the untrained network 3.6.
    assert summary["trials"][0]["score"] > 4.2


def test_tune_script_trains_both_points(tmp_path):
    output = subprocess.check_output([sys.executable, EXAMPLES / "tune_script.py"], cwd=tmp_path, text=True)
    returns = {float(lr): float(value) for lr, value in re.findall(r"lr (\S+): mean return (\d+)", output)}
    assert returns[1e-2] > 1.15 * returns[1e-5]
