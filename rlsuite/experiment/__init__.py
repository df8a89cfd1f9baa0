"""What an experiment file declares. Nothing here imports Ray or torch, so invalid settings are refused at once."""

from rlsuite.experiment.base import Experiment
from rlsuite.experiment.discovery import find_experiment, list_experiment_names
from rlsuite.experiment.options import TrialOptions
from rlsuite.storage.records import Task

__all__ = ["Experiment", "Task", "TrialOptions", "find_experiment", "list_experiment_names"]
