"""Where matrix products run in bfloat16. Weights, outputs, losses and the optimiser always stay in float32."""

import torch
from torch import nn

from rlsuite.learners.settings import Precision
from rlsuite.models.layers import MLP

# In narrower layers the conversions cost about as much as the faster product saves.
_MIN_AUTO_WIDTH = 128


def supports_bfloat16(device: str) -> bool:
    """Whether `device` has instructions for it. Emulated, it is several times slower than float32."""
    if device.startswith("cuda"):
        return torch.cuda.is_bf16_supported(including_emulation=False)
    capabilities = torch.cpu.get_capabilities()
    return any(capabilities.get(name) for name in ("avx512_bf16", "amx_bf16"))


def find_bfloat16_layers(network: nn.Module, precision: Precision, device: str) -> list[MLP]:
    """Return the MLPs of `network` whose products between hidden layers should run in bfloat16."""
    if precision == "float32" or not supports_bfloat16(device):
        return []
    min_width = _MIN_AUTO_WIDTH if precision == "auto" else 0
    perceptrons = [module for module in network.modules() if isinstance(module, MLP)]
    return [mlp for mlp in perceptrons if len(mlp.hidden_sizes) > 1 and min(mlp.hidden_sizes) >= min_width]
