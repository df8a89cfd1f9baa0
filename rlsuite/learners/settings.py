"""Each learner's settings. They import no framework, so a typo is refused at once. Names follow RLlib's."""

from typing import ClassVar, Literal, Self, cast

import numpy as np
from gymnasium import spaces
from pydantic import Field, model_validator

from rlsuite.core.agents import get_agent_traits
from rlsuite.core.frames import MIN_FRAME_BYTES
from rlsuite.core.space_tree import list_leaves
from rlsuite.core.spaces import find_bounded_entries, get_state_space
from rlsuite.errors import InputError
from rlsuite.models.agent_groups import validate_agent_actions
from rlsuite.settings import Names, Settings, Sizes

ExecutionMode = Literal["auto", "eager", "compiled"]
Precision = Literal["auto", "float32", "bfloat16"]

ADJUSTABLE_SETTINGS = (
    *("lr", "actor_lr", "lr_halving_steps", "grad_clip", "tau", "policy_delay", "output_penalty"),
    *("execution", "precision"),
    *("train_batch_size", "minibatch_size", "num_epochs", "steps_per_update", "episodes_per_update", "keep_rate"),
    *("lambda_", "clip_param", "vf_loss_coeff", "entropy_coeff", "advantage_smoothing"),
    *("epsilon_start", "epsilon_end", "epsilon_steps", "exploration_noise", "target_noise"),
    *("alpha_lr", "target_entropy", "updates_per_step", "exploration_steps"),
    *("pool_share", "opponent_noise"),
)
"""What a resumed run may change. The others shape the networks, or define what replay and the critics hold."""
CONTEST_POOL_SHARE = 0.25


class LearnerSettings(Settings):
    action_space_types: ClassVar[tuple[type, ...]] = (spaces.Discrete,)
    """The action spaces that the learner supports. `Tuple` stands for mixed actions, and `Dict` for several agents."""

    num_envs: int = Field(64, ge=1, le=65_536, description="environments that each sampler steps at once")
    lr: float = Field(1e-3, gt=0, description="Adam's learning rate")
    lr_halving_steps: int | None = Field(None, ge=1, description="lr is divided by 1 + steps / this")
    gamma: float = Field(0.99, ge=0, le=1, description="the discount")
    grad_clip: float | None = Field(None, gt=0, description="the maximum norm of a gradient")
    execution: ExecutionMode = Field(
        "auto", description="auto: compile in the background if the run is long; compiled: wait for it"
    )
    precision: Precision = Field(
        "auto", description="of the products between hidden layers; auto: bfloat16 in wide ones, if the device has it"
    )

    @property
    def instance_group_size(self) -> int:
        """How many consecutive environments begin with the same instance."""
        return 1

    @model_validator(mode="after")
    def _validate_group_size(self) -> Self:
        if self.num_envs % self.instance_group_size:
            raise ValueError(f"num_envs={self.num_envs} must be a multiple of group_size={self.instance_group_size}")
        return self

    @classmethod
    def validate_spaces(cls, observation_space: spaces.Space, action_space: spaces.Space) -> None:
        if isinstance(action_space, cls.action_space_types):
            return
        algorithm = cls.__name__.removesuffix("Settings")
        if isinstance(action_space, spaces.Dict):
            raise InputError(f"{algorithm} does not support several agents: use --algo mappo")
        raise InputError(f"{algorithm} does not support one agent with {action_space} actions: use --algo ppo")


class ClippedObjectiveSettings(LearnerSettings):
    train_batch_size: int = Field(2048, ge=1, description="environment steps per update, rounded up to num_envs")
    minibatch_size: int = Field(512, ge=1, description="steps per gradient step, or the whole batch if that is smaller")
    num_epochs: int = Field(4, ge=1, description="passes over each train batch")
    lambda_: float = Field(0.95, ge=0, le=1, description="GAE's trace decay")
    clip_param: float = Field(0.2, gt=0, description="the clip range of the probability ratio")
    vf_loss_coeff: float = Field(0.5, ge=0, description="the weight of the critic's loss, on standardised returns")
    entropy_coeff: float = Field(0.01, ge=0, description="the weight of the entropy bonus")
    advantage_smoothing: float = Field(
        0, ge=0, lt=1, description="the earlier batches' share in the std that normalises the advantages"
    )
    bootstrap_truncated: bool = Field(True, description="false: a time limit ends the return, as a termination does")


class PPOSettings(ClippedObjectiveSettings):
    action_space_types = (spaces.Discrete, spaces.MultiDiscrete, spaces.Box, spaces.Tuple)

    group_size: int = Field(1, ge=1, description="environments that run the same instance and share a baseline")
    # These enable `learners.extensions`.
    price_budget: bool = Field(False, description="subtract info['budget_used'] times the batch's reward per budget")
    novelty_bonus: float = Field(0, ge=0, description="the reward for a new state, which fades as it is revisited")
    self_imitation: float = Field(0, ge=0, description="the weight of imitating the best episode so far")
    restart_steps: int | None = Field(None, ge=1, description="environment steps between reinitialising the weights")

    @property
    def instance_group_size(self) -> int:
        return self.group_size


class MAPPOSettings(ClippedObjectiveSettings):
    action_space_types = (spaces.Dict,)

    groups: Names = Field([], description="each agent's group, in order (default: group_map, or from their names)")
    share_weights: bool = Field(True, description="one network per group of agents, and not one per agent")
    pool_share: float | None = Field(
        None, ge=0, le=1, description="environments in which one side plays an earlier policy (default: 0.25 in turns)"
    )
    pool_size: int = Field(16, ge=2, le=1000, description="the most earlier policies that are kept")
    opponent_noise: float = Field(0.3, ge=0, le=1, description="the probability that one of them moves at random")


class IPPOSettings(MAPPOSettings):
    pass


class OffPolicySettings(LearnerSettings):
    rollout_length: int = Field(1, ge=1, description="steps that each environment takes between rounds of updates")
    train_batch_size: int = Field(256, ge=1, description="replayed transitions per update")
    steps_per_update: int = Field(64, ge=1, description="environment steps per update")
    learning_starts: int = Field(1000, ge=0, description="transitions to collect before the first replayed update")
    replay_capacity: int = Field(100_000, ge=1, description="transitions that the replay buffer holds")
    n_step: int = Field(3, ge=1, le=100, description="rewards in each target before it bootstraps")
    reward_scale: float = Field(1, gt=0, description="multiplies rewards inside the learner only")
    tau: float = Field(1, gt=0, le=1, description="the online weights' share in each target update; 1 copies them")


class DQNSettings(OffPolicySettings):
    double_q: bool = Field(True, description="the online network selects the next action for the target network")
    dueling: bool = Field(True, description="build Q from a state value and an advantage per action")
    target_update_every: int = Field(100, ge=0, description="updates between target updates; 0 for no target network")
    td_loss: Literal["mse", "huber"] = Field("mse", description="mse or huber")
    epsilon_start: float = Field(1, ge=0, le=1, description="the initial probability of a random action")
    epsilon_end: float = Field(0.01, ge=0, le=1, description="that probability after epsilon_steps")
    epsilon_steps: int = Field(50_000, ge=1, description="environment steps over which epsilon decays")
    # These enable `learners.extensions`.
    schedule: Literal["steady", "tutorial"] = Field(
        "steady", description="tutorial: one update on each new step, and one replay batch when an episode ends"
    )
    prefill: int = Field(0, ge=0, description="initial transitions from the environment's prefill states")
    final_reward_scale: float = Field(1, ge=0, description="also multiplies the reward of a step that terminates")

    @model_validator(mode="after")
    def _validate_tau(self) -> Self:
        if self.tau != 1 and not self.target_update_every:
            raise ValueError(f"tau={self.tau} needs a target network, but target_update_every=0")
        return self


class MADDPGSettings(OffPolicySettings):
    action_space_types = (spaces.Dict,)

    gamma: float = Field(0.95, ge=0, le=1, description="the discount")
    n_step: int = Field(1, ge=1, le=100, description="rewards in each target before it bootstraps")
    lr: float = Field(1e-3, gt=0, description="the critics' learning rate")
    actor_lr: float = Field(1e-3, gt=0, description="the actors' learning rate")
    tau: float = Field(0.01, gt=0, le=1, description="the online weights' share in the targets, at each actor update")
    critic_hidden: Sizes = Field([64, 64], min_length=1, description="the critics' hidden layers")
    exploration_noise: float = Field(0.2, ge=0, description="the std of continuous actions, whose range is ±1")
    output_penalty: float = Field(1e-3, ge=0, description="the weight of the actors' squared raw outputs")
    local_critics: Names = Field([], description="agent groups, or all, whose critics see their own agent only: DDPG")
    share_weights: bool = Field(False, description="one actor and one critic per agent group")
    twin_q: bool = Field(False, description="two critics per agent, and targets from their minimum (MATD3)")
    policy_delay: int = Field(1, ge=1, description="critic updates per actor update (MATD3)")
    target_noise: float = Field(0, ge=0, description="the std of the noise on the target actors' actions (MATD3)")

    @classmethod
    def validate_spaces(cls, observation_space: spaces.Space, action_space: spaces.Space) -> None:
        super().validate_spaces(observation_space, action_space)
        if get_agent_traits(observation_space).is_turn_based:
            raise InputError("MADDPG does not support a turn-based environment, such as an AECEnv: use --algo mappo")
        validate_agent_actions(action_space)


class SACSettings(OffPolicySettings):
    action_space_types = (spaces.Box,)

    num_envs: int = Field(4, ge=1, le=65_536, description="environments that each sampler steps at once")
    train_batch_size: int = Field(128, ge=1, description="replayed transitions per update")
    steps_per_update: int = Field(2, ge=1, description="environment steps per update")
    updates_per_step: int = Field(1, ge=1, description="updates per environment step, instead of steps_per_update")
    lr: float = Field(2e-3, gt=0, description="the critics' learning rate")
    actor_lr: float = Field(1e-3, gt=0, description="the actor's learning rate")
    alpha_lr: float = Field(1e-3, ge=0, description="the learning rate of the entropy's weight; 0 keeps it constant")
    initial_alpha: float = Field(0.1, gt=0, description="the initial weight of the entropy, against scaled rewards")
    target_entropy: float | None = Field(
        None, description="what alpha is adjusted to reach, for actions within ±1 (default: -1 per action entry)"
    )
    tau: float = Field(0.01, gt=0, le=1, description="the online critics' share in their targets, at each update")
    critic_hidden: Sizes = Field([64, 64], min_length=1, description="the critics' hidden layers")
    twin_q: bool = Field(True, description="two critics, and values from their minimum")
    policy_delay: int = Field(1, ge=1, description="critic updates per actor update")
    critic_warm_up_updates: int = Field(0, ge=0, description="initial updates that leave the actor unchanged")
    exploration_noise: float = Field(1, ge=0, description="the initial lower limit of the std while sampling")
    exploration_steps: int = Field(20_000, ge=1, description="environment steps over which that limit falls to 0")
    noise_correlation_steps: int = Field(
        64, ge=0, le=10**6, description="the longest time constant of the exploration noise; 0 for independent noise"
    )

    @model_validator(mode="before")
    @classmethod
    def _select_update_rate(cls, values: dict[str, object]) -> dict[str, object]:
        return {"steps_per_update": 1, **values} if "updates_per_step" in values else values

    @model_validator(mode="after")
    def _validate_update_rate(self) -> Self:
        if self.updates_per_step > 1 and self.steps_per_update > 1:
            raise ValueError(
                f"updates_per_step={self.updates_per_step} conflicts with steps_per_update={self.steps_per_update}: "
                "set one of them to 1"
            )
        return self

    @classmethod
    def validate_spaces(cls, observation_space: spaces.Space, action_space: spaces.Space) -> None:
        super().validate_spaces(observation_space, action_space)
        if not (is_bounded := find_bounded_entries(cast(spaces.Box, action_space))).all():
            raise InputError(
                f"SAC needs bounded actions, and action entry {is_bounded.argmin()} lacks a bound: "
                "declare finite bounds, or use --algo ppo"
            )


class REINFORCESettings(LearnerSettings):
    action_space_types = (spaces.Discrete, spaces.MultiDiscrete)

    episodes_per_update: int = Field(64, ge=2, description="whole episodes per update, rounded up to num_envs")
    baseline: Literal["mean", "none", "shared"] = Field(
        "mean", description="mean: over the update's returns; none; shared: over rollouts of the same instance"
    )
    group_size: int = Field(8, ge=2, description="rollouts of each instance under the shared baseline")
    entropy_coeff: float = Field(0.01, ge=0, description="the weight of the entropy bonus")
    keep_rate: float | None = Field(
        None, gt=0, description="learn from a step with probability keep_rate * (1 - its action's probability)"
    )

    @property
    def instance_group_size(self) -> int:
        return self.group_size if self.baseline == "shared" else 1


def get_replay_capacity(observation_space: spaces.Space, frame_count: int = 1) -> int:
    """Return 200,000 transitions, or as many as keep their observations under 200 MB, or images under 1 GB."""
    is_multi_agent = isinstance(observation_space, spaces.Dict) and "state" not in observation_space.spaces
    boxes = [] if is_multi_agent else [box for _, box in list_leaves(get_state_space(observation_space))]
    image_bytes = sum(box.low.size for box in boxes if box.dtype == np.uint8 and box.low.size >= MIN_FRAME_BYTES)
    other_bytes = 8 * frame_count * (spaces.flatdim(observation_space) - image_bytes)
    return max(min(200_000, 200_000_000 // (other_bytes + image_bytes // 5)), 1)
