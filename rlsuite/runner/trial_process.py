"""What a process needs before it trains: environment variables, and then its imports."""

import importlib
from collections.abc import Sequence

from rlsuite.core.frameworks import TENSORFLOW_ENVIRONMENT
from rlsuite.core.process import pause_garbage_collection
from rlsuite.experiment import Experiment

SKIP_TENSORFLOW_VARIABLE = "RLLIB_TEST_NO_TF_IMPORT"


def get_trial_environment(experiments: Sequence[Experiment]) -> dict[str, str]:
    """Return the variables that must be set before a trial's process imports RLlib."""
    variables = {
        # Tune's workers stay in the caller's directory, so relative paths keep their meaning.
        "RAY_CHDIR_TO_TRIAL_DIR": "0",
        # Environments that render with pygame need neither a display nor sound for it.
        "SDL_VIDEODRIVER": "dummy",
        "SDL_AUDIODRIVER": "dummy",
        "PYGAME_HIDE_SUPPORT_PROMPT": "1",
    }
    if all(experiment.framework == "torch" for experiment in experiments):
        # Importing TensorFlow costs seconds and hundreds of megabytes in every process.
        return variables | {SKIP_TENSORFLOW_VARIABLE: "1"}
    return variables | {
        # A TensorFlow trial reserves no GPU, and would allocate the memory of any that it sees.
        "CUDA_VISIBLE_DEVICES": "",
        **TENSORFLOW_ENVIRONMENT,
        "TF_NUM_INTRAOP_THREADS": str(experiments[0].threads),
        "TF_NUM_INTEROP_THREADS": "1",
    }


def import_rllib() -> None:
    """This imports torch too, and takes seconds."""
    with pause_garbage_collection():
        importlib.import_module("torch")
        importlib.import_module("rlsuite.algorithms.algorithm")
