"""What tests of the store share."""

import pytest

from referral_envs.evaluation import pairs


@pytest.fixture
def played(monkeypatch):
    """The (agent, run) pairs that are really played."""
    log, keep = [], pairs.Pair.keep

    def logged(self, job, outcome):
        log.extend((self.entry.agent, record["run"]) for record in outcome.records)
        keep(self, job, outcome)

    monkeypatch.setattr(pairs.Pair, "keep", logged)
    return log
