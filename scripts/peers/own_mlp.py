"""The built-in network's two hidden layers, as a user's module."""

from torch import nn


class OwnMLP(nn.Module):
    def __init__(self, observation_space, width=64):
        super().__init__()
        input_size = observation_space.shape[0]
        self.layers = nn.Sequential(nn.Linear(input_size, width), nn.ReLU(), nn.Linear(width, width), nn.ReLU())

    def forward(self, observations):
        return self.layers(observations)
