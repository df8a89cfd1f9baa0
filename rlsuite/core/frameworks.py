"""Sets TensorFlow up before a user's file imports RLlib."""

import importlib
import importlib.util
import os

TENSORFLOW_ENVIRONMENT = {"TF_USE_LEGACY_KERAS": "1", "TF_CPP_MIN_LOG_LEVEL": "3", "TF_ENABLE_ONEDNN_OPTS": "0"}


def prepare_tensorflow() -> None:
    """RLlib's models fail under Keras 3, and RLlib disables eager mode if it is the first to import TensorFlow."""
    if importlib.util.find_spec("tf_keras"):
        for name, value in TENSORFLOW_ENVIRONMENT.items():
            os.environ.setdefault(name, value)
        importlib.import_module("tensorflow")
