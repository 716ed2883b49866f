"""A Stable-Baselines3 policy that scores every neighbour or arm with one shared network.

A referral or bandit observation is four blocks with a value for each of K options, then a few common values c, such as
the time left. With xₖ for option k's four values, and f, g, h for small networks:

    π(k) ∝ exp f(xₖ, c)        V = h(meanₖ g(xₖ, c), maxₖ g(xₖ, c))

So f is a learned index rule (Deep Sets, Zaheer et al. 2017). What it learns of one option holds for all, in any order.
"""

from typing import TYPE_CHECKING, Any

from gymnasium import spaces

from referral_envs import InputError, require

if TYPE_CHECKING:
    import torch
    from sb3_contrib.common.maskable import policies
    from stable_baselines3.common import torch_layers
else:
    torch = require("torch", "sb3")
    policies = require("sb3_contrib.common.maskable.policies", "sb3")
    torch_layers = require("stable_baselines3.common.torch_layers", "sb3")

nn = torch.nn
BLOCKS = 4
_NEVER = -1e8
"""The score of an empty slot."""


class OptionPolicy(policies.MaskableActorCriticPolicy):
    """For `MaskablePPO(OptionPolicy, env)` or `PPO`, where a row of `env` is one expert or one bandit player.

    `policy_kwargs` may give `net_arch` (32 and 32 by default) and `activation_fn`, as for SB3's own policies.
    """

    def __init__(
        self, observation_space: spaces.Space[Any], action_space: spaces.Space[Any], lr_schedule: Any, **keywords: Any
    ) -> None:
        common = (observation_space.shape or (0,))[0] - BLOCKS * getattr(action_space, "n", 0)
        if not isinstance(action_space, spaces.Discrete) or len(observation_space.shape or ()) != 1 or common < 1:
            raise InputError(
                "OptionPolicy takes the plain observation of one expert or one bandit player: "
                "use shared=True for all players of a bandit, and MlpPolicy for MDPs"
            )
        keywords.pop("use_sde", None)  # plain PPO passes this, which is for continuous actions
        keywords["net_arch"] = keywords.get("net_arch") or [32, 32]
        keywords.setdefault("activation_fn", nn.ReLU)
        super().__init__(observation_space, action_space, lr_schedule, **keywords)

    def _build(self, lr_schedule: Any) -> None:
        layers: Any = self.net_arch if isinstance(self.net_arch, dict) else dict.fromkeys(("pi", "vf"), self.net_arch)
        n_options = int(self.action_space.n)  # type: ignore[attr-defined]
        n_inputs = self.features_dim - BLOCKS * (n_options - 1)
        self.mlp_extractor = _Scorer(n_options, n_inputs, layers["pi"], layers["vf"], self.activation_fn)  # type: ignore[assignment]
        self.action_net, self.value_net = nn.Identity(), nn.Identity()  # type: ignore[assignment]
        self.optimizer = self.optimizer_class(self.parameters(), lr=lr_schedule(1), **self.optimizer_kwargs)  # type: ignore[call-arg]


class _Scorer(torch.nn.Module):
    """Empty slots, whose four values are all 0, never reach the networks. They are two thirds of an expert's slots."""

    def __init__(self, n_options: int, n_inputs: int, actor: list[int], critic: list[int], activation: Any) -> None:
        super().__init__()
        layers, self.n_options = torch_layers.create_mlp, n_options
        self.f = nn.Sequential(*layers(n_inputs, 1, actor, activation))
        self.g = nn.Sequential(*layers(n_inputs, -1, critic[:1], activation))
        self.h = nn.Sequential(*layers(2 * critic[0], 1, critic[1:], activation))

    def forward(self, observations: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        inputs, filled = self._options(observations)
        return _in_slots(self.f(inputs), filled), self._values(inputs, filled)

    def forward_actor(self, observations: torch.Tensor) -> torch.Tensor:
        """`predict` comes here. In float32, equal options would round apart by their place in the batch."""
        inputs, filled = self._options(observations)
        values = inputs.double()
        for layer in self.f:
            if isinstance(layer, nn.Linear):
                values = nn.functional.linear(values, layer.weight.double(), layer.bias.double())
            else:
                values = layer(values)
        return _in_slots(values.float(), filled)

    def forward_critic(self, observations: torch.Tensor) -> torch.Tensor:
        return self._values(*self._options(observations))

    def _options(self, observations: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """(xₖ, c) within [−1, 1] for all filled slots, and which of rows × slots are filled."""
        split = BLOCKS * self.n_options
        blocks = observations[:, :split].reshape(-1, BLOCKS, self.n_options)
        filled = blocks.abs().sum(1) > 0
        rows, slots = filled.nonzero(as_tuple=True)
        return torch.cat([blocks[rows, :, slots], observations[rows, split:]], 1) * 2 - 1, filled

    def _values(self, inputs: torch.Tensor, filled: torch.Tensor) -> torch.Tensor:
        codes, counts = self.g(inputs), filled.sum(1)
        pooled = [torch.segment_reduce(codes, how, lengths=counts, initial=0.0) for how in ("sum", "max")]
        return self.h(torch.cat([pooled[0] / counts.clamp(min=1)[:, None], pooled[1]], 1))


def _in_slots(scores: torch.Tensor, filled: torch.Tensor) -> torch.Tensor:
    return scores.new_full(filled.shape, _NEVER).masked_scatter(filled, scores)
