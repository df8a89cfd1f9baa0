"""A network of your own, which scores each row of a table from itself and from the table's mean.

rlsuite train custom_env --env examples/delivery_env.py:Delivery --model examples/own_network.py:RowNetwork
"""

import torch
from torch import nn


class RowNetwork(nn.Module):
    def __init__(self, observation_space, width=32):
        super().__init__()
        self.embed = nn.Sequential(nn.Linear(observation_space.shape[1], width), nn.ReLU())
        self.combine = nn.Sequential(nn.Linear(2 * width, width), nn.ReLU())

    def forward(self, observations):
        """Map [batch, row, feature] to [batch, row, width]. rlsuite adds the heads and the action mask."""
        rows = self.embed(observations)
        summary = rows.mean(1, keepdim=True).expand_as(rows)
        return self.combine(torch.cat([rows, summary], dim=2))
