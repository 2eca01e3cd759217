"""The strategies, by the names that the settings use."""

import numpy as np

from streamal.query.auto import Auto
from streamal.query.baselines import Margin, Random
from streamal.query.papers import BetaTest, Contention, ContentionAgreement
from streamal.query.strategy import Strategy
from streamal.settings.schema import Settings, StrategyName

STRATEGIES: dict[StrategyName, type[Strategy]] = {
    "auto": Auto,
    "contention": Contention,
    "contention-agreement": ContentionAgreement,
    "margin": Margin,
    "random": Random,
}


def make_strategy(settings: Settings, rng: np.random.Generator) -> Strategy:
    """The strategy that the settings name, followed by the beta test if they ask for it."""
    strategy = STRATEGIES[settings.strategy](settings, rng)
    return BetaTest(strategy) if settings.combiner == "beta-test" else strategy
