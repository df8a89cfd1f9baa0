"""Networks as users write them. `get_spec` returns the value of `--model` for one."""

import numpy as np
import torch
from torch import nn

TEMPERATURE = 1.0


def get_spec(model_class):
    return f"{__file__}:{model_class.__name__}"


def scale_features(features):
    return features / TEMPERATURE


class Perceptron(nn.Module):
    def __init__(self, observation_space, width=16, activation=nn.Tanh):
        super().__init__()
        self.layers = nn.Sequential(nn.Flatten(), nn.Linear(int(np.prod(observation_space.shape)), width), activation())

    def forward(self, observations):
        return scale_features(self.layers(observations))


class Normalized(Perceptron):
    def __init__(self, observation_space):
        super().__init__(observation_space)
        self.layers.append(nn.BatchNorm1d(16))


class WithoutRunningStatistics(Perceptron):
    def __init__(self, observation_space):
        super().__init__(observation_space)
        self.layers.append(nn.BatchNorm1d(16, track_running_stats=False))


class CumulativeMaximum(Perceptron):
    """The ONNX exporter does not know this operator."""

    def forward(self, observations):
        return super().forward(observations).cummax(1).values


class UnevenPooling(Perceptron):
    """The ONNX exporter knows this operator, but only for an output size that divides the input's."""

    def forward(self, observations):
        return nn.functional.adaptive_avg_pool1d(super().forward(observations)[:, None], 5)[:, 0]


class Regularized(Normalized):
    def __init__(self, observation_space):
        super().__init__(observation_space)
        self.layers.append(nn.Dropout(0.5))


class ModeRecorder(Regularized):
    """`training_flags` has the module's mode at each call."""

    def __init__(self, observation_space):
        super().__init__(observation_space)
        self.training_flags = []

    def forward(self, observations):
        self.training_flags.append(self.training)
        return super().forward(observations)


class UnusualParameters(Perceptron):
    """It has a frozen, an unused, a scalar and a tied parameter, and changes its input in place."""

    def __init__(self, observation_space):
        super().__init__(observation_space)
        self.frozen, self.unused = nn.Linear(16, 16).requires_grad_(False), nn.Linear(2, 2)
        self.gain, self.alias = nn.Parameter(torch.ones(())), self.layers

    def forward(self, observations):
        return self.gain * self.frozen(super().forward(observations.mul_(2)))


class RowScorer(nn.Module):
    def __init__(self, observation_space, hidden=(16,)):
        super().__init__()
        self.layer = nn.Linear(observation_space.shape[1], hidden[0])

    def forward(self, observations):
        return self.layer(observations).relu()


class StepCounting(Perceptron):
    call_count = 0

    def forward(self, observations):
        self.call_count += 1
        return super().forward(observations) * min(self.call_count / 100, 1)


class NumPyNoise(Perceptron):
    def forward(self, observations):
        return super().forward(observations) + np.random.normal()


class OwnGenerator(Perceptron):
    def __init__(self, observation_space):
        super().__init__(observation_space)
        self.rng = np.random.default_rng(0)

    def forward(self, observations):
        return super().forward(observations) + self.rng.normal()


class Printing(Perceptron):
    def forward(self, observations):
        print(observations.shape)
        return super().forward(observations)


class Transposed(Perceptron):
    def forward(self, observations):
        return super().forward(observations).T


class Unflattened(Perceptron):
    def forward(self, observations):
        return super().forward(observations).view(-1, 8, 2)


class TwoOutputs(Perceptron):
    def forward(self, observations):
        return super().forward(observations), None


class WrongInputSize(Perceptron):
    def forward(self, observations):
        return self.layers(observations[:, 1:])


class NotAModule:
    pass


class UnregisteredTensor(Perceptron):
    def __init__(self, observation_space):
        super().__init__(observation_space)
        self.projection = torch.randn(16, 16)

    def forward(self, observations):
        return super().forward(observations) @ self.projection


class NumPyFeatures(Perceptron):
    def forward(self, observations):
        return super().forward(torch.from_numpy(np.sin(9 * observations.numpy())))


class Transformer(RowScorer):
    def __init__(self, observation_space):
        super().__init__(observation_space)
        self.attention = nn.TransformerEncoderLayer(16, 2, 16, batch_first=True)

    def forward(self, observations):
        return self.attention(super().forward(observations))
