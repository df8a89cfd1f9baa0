"""How each algorithm samples and updates, without Ray. A new one is a `Learner` subclass and a line in `LEARNERS`."""

from typing import NamedTuple

from rlsuite.core.registry import load_object
from rlsuite.learners.settings import LearnerSettings


class LearnerEntry(NamedTuple):
    rllib_name: str
    """The name of its `Algorithm` in `rlsuite.algorithms`."""
    learner: str
    settings: str
    frameworks: tuple[str, ...] = ("torch",)
    tune_prefix: str = ""
    """It keeps a name that RLlib also has from replacing RLlib's algorithm in Tune's registry."""

    @property
    def tune_name(self) -> str:
        return self.tune_prefix + self.rllib_name

    def load_settings_class(self) -> type[LearnerSettings]:
        return load_object(self.settings)


_SETTINGS, _BOTH_FRAMEWORKS = "rlsuite.learners.settings", ("torch", "tf2")
LEARNERS = {
    "ppo": LearnerEntry("MaskedPPO", "rlsuite.learners.ppo:PPOLearner", f"{_SETTINGS}:PPOSettings", _BOTH_FRAMEWORKS),
    "dqn": LearnerEntry("MaskedDQN", "rlsuite.learners.dqn:DQNLearner", f"{_SETTINGS}:DQNSettings", _BOTH_FRAMEWORKS),
    "reinforce": LearnerEntry(
        "REINFORCE", "rlsuite.learners.reinforce:REINFORCELearner", f"{_SETTINGS}:REINFORCESettings"
    ),
    "maddpg": LearnerEntry("MADDPG", "rlsuite.learners.maddpg:MADDPGLearner", f"{_SETTINGS}:MADDPGSettings"),
    "mappo": LearnerEntry("MAPPO", "rlsuite.learners.mappo:MAPPOLearner", f"{_SETTINGS}:MAPPOSettings"),
    "ippo": LearnerEntry("IPPO", "rlsuite.learners.mappo:IPPOLearner", f"{_SETTINGS}:IPPOSettings"),
    "sac": LearnerEntry("SAC", "rlsuite.learners.sac:SACLearner", f"{_SETTINGS}:SACSettings", tune_prefix="rlsuite."),
}
"""By the value of `--algo`."""
MULTI_AGENT_ALGORITHMS = ("maddpg", "mappo", "ippo")
