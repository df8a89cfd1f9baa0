"""`item_scorer`'s features of VM packing: each machine with and without the VM, and the other machines' loads."""

import torch
from gymnasium import spaces
from torch import Tensor

from rlsuite.core.spaces import get_action_mask, get_observation_state
from rlsuite.core.types import TensorTree
from rlsuite.models.features import SparseItems

# Memory comes in 35ths, and VMs take 1, 2, 4, 16, 32 or 35. Half-unit thresholds tolerate rounding.
_FREE_MEMORY = (torch.tensor([1, 2, 3, 4, 5, 8, 12, 16, 17, 21, 32]) - 0.5) / 35
# A VM takes about 0.16, so these tell how many a machine holds.
_USED_CPU = torch.tensor([0.24, 0.4, 0.56])
_COUNTED_MEMORY = (torch.tensor([2, 3, 4, 8, 12, 17]) - 0.5) / 35
_COUNTED_CPU = torch.tensor([0.16, 0.4, 0.76])


class MachineFeatures:
    item_size = 7 + 2 * len(_FREE_MEMORY) + len(_USED_CPU)
    context_size = 7 + len(_COUNTED_MEMORY) * len(_COUNTED_CPU)

    def __init__(self, observation_space: spaces.Space) -> None:
        pass

    def __call__(self, observations: TensorTree) -> tuple[SparseItems, Tensor]:
        state, mask = get_observation_state(observations).float(), get_action_mask(observations)
        is_on, cpu, memory = state[:, :-1].permute(2, 0, 1).contiguous()
        time, cpu_demand, memory_demand = state[:, -1].unbind(1)

        # Machines that are off are interchangeable, so only the first is scored. That also gives every row an item.
        first_off = is_on.min(1, keepdim=True).indices
        is_available = is_on if mask is None else is_on * mask.float()
        is_scored = is_available.scatter(1, first_off, 1.0)
        batch_indices, machine_indices = is_scored.nonzero().unbind(1)

        item_on, item_cpu, item_memory = state[batch_indices, machine_indices].unbind(1)
        item_time, vm_cpu, vm_memory = state[:, -1].index_select(0, batch_indices).unbind(1)
        cpu_slack, memory_slack = 1 - item_cpu - vm_cpu, 1 - item_memory - vm_memory
        amounts = torch.stack(
            [item_on, item_memory, cpu_slack, memory_slack, (8 * cpu_slack).tanh(), item_time, vm_memory]
        )
        levels = (
            _encode_thresholds(1 - item_memory, _FREE_MEMORY),
            _encode_thresholds(memory_slack, _FREE_MEMORY),
            _encode_thresholds(item_cpu, _USED_CPU),
        )
        items = torch.cat([amounts, *levels]).T - 0.5

        # How many machines that are on have each amount of CPU and of memory free.
        free_cpu, free_memory = is_on - cpu, is_on - memory
        cpu_levels = _encode_thresholds(free_cpu[:, None], _COUNTED_CPU)
        memory_levels = _encode_thresholds(free_memory[:, None], _COUNTED_MEMORY)
        counts = cpu_levels @ memory_levels.transpose(1, 2)
        remaining_time, choice_count = 1 - time, is_available.sum(1)
        unused = (free_cpu + free_memory).sum(1) * remaining_time / 4
        demands = cpu_demand, memory_demand, (20 * memory_demand).tanh()
        totals = remaining_time, unused, *demands, choice_count.clamp(max=1), choice_count / 4
        context = torch.cat([2 * torch.stack(totals, dim=1) - 1, (counts.flatten(1) + 0.5).log()], dim=1)
        return SparseItems(items, batch_indices, machine_indices, is_on.shape), context


def _encode_thresholds(amounts: Tensor, levels: Tensor) -> Tensor:
    """Return 1 where `amounts` exceed `levels`, else 0, as [..., level, count].

    A steep ramp is several times faster than a comparison.
    """
    return (amounts * 1e3 - levels.to(amounts.device)[:, None] * 1e3).clamp_(0, 1)
