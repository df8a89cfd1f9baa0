"""SB3's PPO, DQN and SAC, and sb3-contrib's MaskablePPO and RecurrentPPO."""

import torch
from protocol import configure_torch, read_job
from sb3_contrib import MaskablePPO, RecurrentPPO
from sb3_item_scorer import ItemScorerPolicy
from sb3_training import run_job
from stable_baselines3 import DQN, PPO, SAC
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from torch import nn

ALGORITHMS = {"MaskablePPO": MaskablePPO, "RecurrentPPO": RecurrentPPO, "PPO": PPO, "DQN": DQN, "SAC": SAC}


class MiniGridExtractor(BaseFeaturesExtractor):
    """The layers and the input scale that rlsuite's `cnn` has on MiniGrid. SB3 has put the channels first."""

    def __init__(self, observation_space):
        super().__init__(observation_space, features_dim=64)
        self.register_buffer("center", torch.tensor([0.45, 0.81, 0.02]).view(3, 1, 1) / 255)
        self.register_buffer("scale", 255 / torch.tensor([2.09, 3.62, 0.35]).view(3, 1, 1))
        convolution = nn.Sequential(nn.Conv2d(3, 16, 3), nn.ReLU(inplace=True))
        self.layers = nn.Sequential(convolution, nn.Flatten(), nn.Linear(400, 64), nn.ReLU(inplace=True))

    def forward(self, images):
        return self.layers(((images - self.center) * self.scale).contiguous(memory_format=torch.channels_last))


def main():
    job = read_job()
    configure_torch()
    # The PPO policies set Adam's eps only where they get no `optimizer_kwargs`.
    policy_kwargs = {"optimizer_kwargs": {"fused": True, "eps": 1e-8 if job["algo"] in ("DQN", "SAC") else 1e-5}}
    if "hidden" in job:
        policy_kwargs |= {"net_arch": job["hidden"], "activation_fn": nn.ReLU}
    if job.get("policy") == "CnnPolicy":
        policy_kwargs["features_extractor_class"] = MiniGridExtractor
    elif job.get("policy") == "ItemScorerPolicy":
        job["policy"], policy_kwargs["instance"] = ItemScorerPolicy, job["config"]
    run_job(job, ALGORITHMS[job["algo"]], policy_kwargs | job.get("policy_kwargs", {}))


if __name__ == "__main__":
    main()
