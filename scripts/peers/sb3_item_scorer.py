"""rlsuite's `item_scorer` for the knapsack as a MaskablePPO policy, with equal features, layers and gains."""

from itertools import pairwise

import torch
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
from torch import nn

FEATURE_GAIN, OFFSET_GAIN = 10, 5
EMBEDDING_SIZE, CONTEXT_SIZE = 16, 2


def compute_item_features(weights, values):
    """Return [item, 6], as `rlsuite.models.features.knapsack_instance` does."""
    weights, values = weights / weights.mean(), values / values.mean()
    log_ratios = (values.log() - weights.log()).clamp(-5, 10)
    ranks = (log_ratios < log_ratios[:, None]).sum(1)
    features = torch.stack([weights, values, (weights + 1e-3).log(), (values + 1e-3).log(), log_ratios, ranks], dim=1)
    return ((features - features.mean(0)) / features.std(0, correction=0)).float()


def build_mlp(*sizes, zero_output=False):
    layers = [layer for pair in pairwise(sizes) for layer in (nn.Linear(*pair), nn.ReLU())]
    if zero_output:
        layers.pop()
        for parameter in layers[-1].parameters():
            nn.init.zeros_(parameter)
    return nn.Sequential(*layers)


class ItemScorer(nn.Module):
    """Replaces SB3's `MlpExtractor`. Its outputs are the logits and the value themselves."""

    def __init__(self, weights, values, capacity):
        super().__init__()
        weights, values = torch.tensor([weights, values], dtype=torch.float64)
        self.features, self.mean_weight = compute_item_features(weights, values), float(weights.mean()) / capacity
        self.latent_dim_pi, self.latent_dim_vf = len(weights), 1
        feature_count = self.features.shape[1]
        self.items = build_mlp(feature_count, 32, EMBEDDING_SIZE)[:-1]
        self.intent = build_mlp(CONTEXT_SIZE, 32, EMBEDDING_SIZE + feature_count, zero_output=True)
        self.critic = build_mlp(CONTEXT_SIZE, 64, 64, 1, zero_output=True)
        self.offsets = nn.Parameter(torch.zeros(len(weights)))

    def compute_context(self, observations):
        remaining = observations[:, -1:]
        return 2 * torch.cat([remaining, remaining / (remaining + self.mean_weight)], dim=1) - 1

    def forward_actor(self, observations):
        embeddings = torch.cat([self.items(self.features), FEATURE_GAIN * self.features], dim=1)
        return self.intent(self.compute_context(observations)) @ embeddings.T + OFFSET_GAIN * self.offsets

    def forward_critic(self, observations):
        return self.critic(self.compute_context(observations))

    def forward(self, observations):
        return self.forward_actor(observations), self.forward_critic(observations)


class ItemScorerPolicy(MaskableActorCriticPolicy):
    """`instance` has the arguments of `plain_envs.Knapsack`."""

    def __init__(self, *arguments, instance, **options):
        self.instance = instance
        super().__init__(*arguments, **options)

    def _build(self, lr_schedule):
        self.mlp_extractor, self.action_net, self.value_net = ItemScorer(**self.instance), nn.Identity(), nn.Identity()
        self.optimizer = self.optimizer_class(self.parameters(), lr=lr_schedule(1), **self.optimizer_kwargs)
