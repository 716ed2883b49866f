"""An agent as the teammates of a one-seat env. See `core.seats.Seat`."""

import functools
from typing import Any

from referral_envs.agents.actions import as_integers
from referral_envs.agents.factory import AgentFactory
from referral_envs.core.simulation import Simulation
from referral_envs.toolkit import Callback, Struct, call_python


def teammates(factory: AgentFactory, simulation: Simulation) -> Struct:
    """Fresh teammates for a run."""
    return (_Compiled if factory.is_compiled else _InPython)(factory, simulation)


class _Compiled(Struct):
    observes = False

    def __init__(self, factory: AgentFactory, simulation: Simulation) -> None:
        self.public, self.actions = simulation.public, simulation.actions
        self.agent = factory.compiled(simulation.run.length, simulation.run.seed, lambda: simulation)

    def start(self) -> None:
        self.agent.start()
        self.listen()

    def listen(self) -> None:
        self.public.announce(self.agent)

    def choose(self) -> None:
        self.public.ask(self.agent, self.actions)

    def learn(self) -> None:
        self.public.tell(self.agent)
        self.listen()


class _InPython(Struct):
    observes = True

    def __init__(self, factory: AgentFactory, simulation: Simulation) -> None:
        agent = factory.stepwise(simulation.run.length, simulation.run.seed, lambda: simulation)
        self.call = Callback(functools.partial(_consult, simulation, agent))

    def start(self) -> None:
        """A Python agent finds any news in the `info` that it acts on."""

    listen = start

    def choose(self) -> None:
        call_python(self.call, 0, 0)

    def learn(self) -> None:
        call_python(self.call, 1, 0)


def _consult(simulation: Simulation, agent: Any, learns: int, _: int) -> float:
    simulation.present(False)
    observation, info = simulation.observation.flatten(), simulation.public.to_info()
    if learns:
        agent.observe(observation, float(simulation.reward), info)
    else:
        shape = simulation.actions.shape if simulation.public.simultaneous else ()
        simulation.actions[:] = as_integers(agent.act(observation, info), shape, simulation.n_actions)
    return 0.0
