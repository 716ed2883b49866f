"""The papers' published figures, beside the results that have the same setting."""

from collections.abc import Iterator
from typing import Any

from referral_envs import catalog
from referral_envs.evaluation.frames import Frames
from referral_envs.experiments import experiments
from referral_envs.reports import metrics, tables


def against_papers(results: Frames) -> Iterator[dict[str, Any]]:
    """The experiments' published figures for whichever of their cases, agents and checkpoints these results have too."""
    published: dict[Any, float] = {}
    for experiment in experiments().values():
        for table in experiment.tables:
            for (case, agent), figures in table.published.items():
                keywords = next(each.keywords for each in experiment.cases if each.name == case)
                columns = (
                    [(table.metrics[0], at) for at in table.at]
                    if table.at
                    else [(metric, None) for metric in table.metrics]
                )
                for (metric, at), figure in zip(columns, figures, strict=True):
                    published[_setting(experiment.env_id, keywords), agent, metric, at] = figure  # type: ignore[assignment]
    for entry in [entry for entry in results.entries if entry.task.env_id in catalog.BUILT_IN]:
        setting, last = _setting(entry.task.env_id, entry.task.keywords), entry.task.at[-1]
        whole = last == entry.task.keywords.get("horizon", catalog.find(entry.task.env_id).config_class().horizon)
        metric = "accuracy" if entry.task.family == "referral" else "regret"
        for at in (last, None) if whole else (last,):
            if figure := published.get((setting, entry.identity, metric, at)):
                what = f"{entry.task.name}: {metrics.heading(metric)} at {last:,} {entry.task.time_unit}"
                yield {
                    "what": what,
                    "agent": entry.agent,
                    "ours": metrics.estimate(Frames([entry]).summary().iloc[-1], metric),
                    "paper": tables.published(figure),
                }
                break


def _setting(env_id: str, keywords: Any) -> tuple[str, str]:
    """An env and its keywords that differ from the defaults. A referral agent of the paper does not plan for a horizon."""
    entry = catalog.find(env_id)
    defaults = {name: setting.default for name, setting in entry.config_class().settings().items()}
    changed = {name: value for name, value in keywords.items() if value != defaults.get(name)}
    return env_id, str(sorted(item for item in changed.items() if item[0] != "horizon" or entry.family != "referral"))
