"""The three render modes. What is drawn is up to each family, and by default is the regret so far."""

from collections.abc import Callable
from typing import Any

import numpy as np
from gymnasium.error import ResetNeeded

from referral_envs.core.errors import unknown
from referral_envs.core.metrics import DECISIONS, REGRET
from referral_envs.core.simulation import Simulation
from referral_envs.interfaces.session import Session
from referral_envs.toolkit.pictures import draw_regret

METADATA: dict[str, Any] = {"render_modes": ["human", "rgb_array", "ansi"], "render_fps": 4}
_SIZE = {"figsize": (9.6, 5.4), "dpi": 100}


def _describe(simulation: Simulation) -> str:
    totals = simulation.metrics.totals
    return f"Collective regret {totals[REGRET]:,.1f} after {totals[DECISIONS]:,.0f} decisions\n"


def _draw(simulation: Simulation, figure: Any) -> None:
    at, parts = simulation.metrics.regret_parts(0, "choices")
    draw_regret(
        figure.subplots(), at[:-1], {label: part[:-1] for label, part in parts.items()}, simulation.config.time_unit
    )


class Renderer:
    """Draws with Matplotlib, which is imported only then. `human` uses a window, or prints where there is no display."""

    def __init__(self, mode: str | None) -> None:
        if mode is not None and mode not in METADATA["render_modes"]:
            raise unknown("render_mode", mode, METADATA["render_modes"])
        self.mode = mode
        self._figure: Any = None

    def render(self, session: Session) -> np.ndarray | str | None:
        """The simulation in this renderer's mode."""
        if self.mode is None:
            return None
        simulation, family = session.simulation, session.game.family
        describe, draw = family.describe or _describe, family.draw or _draw
        if simulation is None:
            raise ResetNeeded("call reset() before render()")
        if self.mode == "ansi":
            return describe(simulation)
        if self._figure is None:
            self._figure = self._open()
        if self.mode == "human" and self._figure.canvas.required_interactive_framework is None:
            print(describe(simulation))
            return None
        self._figure.clear()
        draw(simulation, self._figure)
        self._figure.canvas.draw()
        if self.mode == "rgb_array":
            return np.array(self._figure.canvas.buffer_rgba())[..., :3].copy()
        self._figure.show()
        self._figure.canvas.start_event_loop(1 / METADATA["render_fps"])
        return None

    def _open(self) -> Any:
        if self.mode == "human":
            from matplotlib import pyplot

            return pyplot.figure(**_SIZE)  # type: ignore[arg-type]
        from matplotlib.backends.backend_agg import FigureCanvasAgg
        from matplotlib.figure import Figure

        return FigureCanvasAgg(Figure(**_SIZE)).figure  # type: ignore[arg-type]

    def showing(self, step: Callable[[Any], Any], session: Session) -> Callable[[Any], Any]:
        """`step`, followed by `render` if a human is watching."""

        def shown(action: Any) -> Any:
            result = step(action)
            self.render(session)
            return result

        return shown if self.mode == "human" else step

    def close(self) -> None:
        """Close the window."""
        if self.mode == "human" and self._figure is not None:
            from matplotlib import pyplot

            pyplot.close(self._figure)
        self._figure = None

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_figure": None}
