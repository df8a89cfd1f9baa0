"""The archives hold small runs as released versions wrote them. Never regenerate one.

`format_1.zip` has one run per algorithm. `format_1_experiments.zip` is from commit ae5004b, and has every experiment,
TensorFlow, a user's environment file and a sweep. It was trained in `/project`, and holds that directory's files.
`format_2_flat_state.zip` is from commit a0fc210, which flattened `Dict` observations. It omits RLlib's pickles.
"""

import json
import zipfile
from pathlib import Path

ARCHIVE_BY_RUN = dict.fromkeys(["ppo", "dqn", "reinforce", "maddpg"], "format_1.zip") | dict.fromkeys(
    [
        *("knapsack_file", "knapsack_general", "vm_packing", "snake", "corridor_seeds", "pong"),
        *("user_file", "pendulum", "or_gymnasium", "sweep", "tf2_ppo", "tf2_dqn"),
    ],
    "format_1_experiments.zip",
)
FORMAT_1_RUNS = list(ARCHIVE_BY_RUN)
ARCHIVE_BY_RUN |= dict.fromkeys(["dict_ppo", "dict_dqn"], "format_2_flat_state.zip")


def unpack_released_run(name, directory):
    """Extract the run `name` and the user's environment file into `directory`, and return the run's path."""
    with zipfile.ZipFile(Path(__file__).with_name(ARCHIVE_BY_RUN[name])) as archive:
        archive.extractall(
            directory, [path for path in archive.namelist() if path.startswith((f"{name}/", "chain.py"))]
        )
    for path in (directory / name).rglob("*.json"):
        path.write_text(path.read_text().replace("/project/chain.py", str(directory / "chain.py")))
    return directory / name


def read_trials(run_directory):
    return json.loads((run_directory / "summary.json").read_text())["trials"]
