"""mpe2's simple_spread with discrete actions, batched for BenchMARL. VMAS's spread has other physics and rewards."""

import torch
from benchmarl.environments.vmas.common import VmasClass
from tensordict import TensorDict
from torchrl.data import Categorical, Composite, Unbounded
from torchrl.envs import EnvBase

EPISODE_STEPS, AGENT_COUNT = 25, 3
FORCES = 5 * torch.tensor([[0.0, 0], [-1, 0], [1, 0], [0, -1], [0, 1]])
CONTACT_DISTANCE, CONTACT_MARGIN, CONTACT_FORCE = 0.3, 1e-3, 100
IS_OTHER = ~torch.eye(AGENT_COUNT, dtype=torch.bool)


class Spread(EnvBase):
    """All episodes begin and end together."""

    def __init__(self, env_count, seed):
        super().__init__(batch_size=[env_count])
        self.group_map = {"agents": [f"agent_{index}" for index in range(AGENT_COUNT)]}
        shape = env_count, AGENT_COUNT

        def make_spec(**specs):
            return Composite(agents=Composite(specs, shape=shape), shape=shape[:1])

        self.observation_spec = make_spec(observation=Unbounded((*shape, 18)))
        self.action_spec = make_spec(action=Categorical(len(FORCES), shape))
        self.reward_spec = make_spec(reward=Unbounded((*shape, 1)))
        flag = Categorical(2, (env_count, 1), dtype=torch.bool)
        self.done_spec = Composite(done=flag, terminated=flag.clone(), shape=shape[:1])
        self._set_seed(seed)

    def _set_seed(self, seed):
        self.rng = torch.Generator().manual_seed(seed or 0)

    def _reset(self, tensordict=None, **_):
        self.positions, self.landmarks = 2 * torch.rand(2, *self.batch_size, AGENT_COUNT, 2, generator=self.rng) - 1
        self.velocities, self.step_count = torch.zeros_like(self.positions), 0
        return self._observe()

    def _step(self, tensordict):
        distances = self.offsets.norm(dim=-1).clamp(min=1e-12)
        depths = CONTACT_MARGIN * torch.nn.functional.softplus((CONTACT_DISTANCE - distances) / CONTACT_MARGIN)
        forces = FORCES[tensordict["agents", "action"]] - CONTACT_FORCE * (
            (depths / distances)[..., None] * self.offsets
        ).sum(2)
        self.positions = self.positions + 0.1 * self.velocities
        self.velocities, self.step_count = 0.75 * self.velocities + 0.1 * forces, self.step_count + 1
        result = self._observe()
        total_distances = self.landmark_offsets.norm(dim=-1).amin(1).sum(1, keepdim=True)
        collision_counts = (self.offsets.norm(dim=-1) < CONTACT_DISTANCE).sum(2)
        result["agents", "reward"] = -0.5 * (total_distances + collision_counts)[..., None]
        return result

    def _observe(self):
        positions = self.positions[:, :, None]
        self.landmark_offsets = self.landmarks[:, None] - positions
        self.offsets = (self.positions[:, None] - positions)[:, IS_OTHER].unflatten(1, (AGENT_COUNT, -1))
        offsets = self.offsets.flatten(2)
        parts = self.velocities, self.positions, self.landmark_offsets.flatten(2), offsets, torch.zeros_like(offsets)
        agents = TensorDict({"observation": torch.cat(parts, dim=2)}, self.positions.shape[:2])
        done = torch.full((*self.batch_size, 1), self.step_count >= EPISODE_STEPS)
        return TensorDict({"agents": agents, "done": done, "terminated": torch.zeros_like(done)}, self.batch_size)


class SpreadTask(VmasClass):
    def get_env_fun(self, num_envs, continuous_actions, seed, device):
        return lambda: Spread(num_envs, seed)

    def supports_continuous_actions(self):
        return False
