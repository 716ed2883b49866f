"""The papers' tables and figures, declared as data. Each module here lists its own in `EXPERIMENTS`."""

import importlib
import pkgutil

from referral_envs.experiments.experiment import Experiment


def experiments() -> dict[str, Experiment]:
    """Every experiment by name."""
    modules = [importlib.import_module(module.name) for module in pkgutil.iter_modules(__path__, f"{__name__}.")]
    return {experiment.name: experiment for module in modules for experiment in getattr(module, "EXPERIMENTS", ())}
