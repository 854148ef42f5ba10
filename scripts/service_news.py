"""The decision service over HTTP, on the news environment with delayed clicks.

    python scripts/service_news.py [DECISIONS [SEEDS]]

A reader comes each second by the service's clock. A click is reported up to four minutes later,
no click is not reported at all, and each decision waits five minutes.
"""

import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import gymnasium as gym
import numpy as np
from service_harness import in_thread

import cbgym

WAIT, MAX_DELAY = 300, 240


class Trial(NamedTuple):
    closed: np.ndarray  # the share of the gap from random to optimal: overall, and in the last 10%
    estimate: cbgym.Estimate  # from the service's log, of always showing the most appealing article
    truth: float


def trial(path: Path, decisions: int, seed: int) -> Trial:
    env = gym.make("NewsRecommendation-v0")
    env = cbgym.DelayedFeedback(env, lambda rng: rng.integers(MAX_DELAY))
    news = env.unwrapped.problem
    actions = [
        {"id": name, "features": [dict(zip(news.arm_feature_names, row.tolist(), strict=True))]}
        for name, row in zip(news.arm_names, news.arm_features, strict=True)
    ]
    now, ids, values, favourites = 0, [], [], []
    service = cbgym.DecisionService(path, reward_wait=WAIT, seed=seed, clock=lambda: now)
    with service, in_thread(service) as client:
        for now in range(decisions + MAX_DELAY):
            context, _ = env.reset(seed=None if now else seed)
            live, means = np.flatnonzero(env.unwrapped.action_masks()), env.unwrapped.mean_rewards
            arm = live[0]
            if now < decisions:
                reader = dict(zip(news.feature_names, context.tolist(), strict=True))
                request = {"contextFeatures": [reader], "actions": [actions[a] for a in live]}
                answer = client.rank(request).body
                arm = news.arm_names.index(answer["rewardActionId"])
                ids.append(answer["eventId"])
                favourites.append(live[news.arm_features[live, -1].argmax()])
                values.append([means[arm], means[live].mean(), means[live].max()])
                values[-1].append(means[favourites[-1]])
            env.step(arm)
            for click in env.feedback:
                if click.reward and click.round < decisions:
                    assert client.reward(ids[click.round], click.reward).status == 204
        now += WAIT
        service.join()
        log = cbgym.read_log(path, arms=news.arm_names)
    parts = np.array(values), np.array(values[-decisions // 10 :])
    played, random, best, fixed = np.transpose([part.mean(axis=0) for part in parts])
    estimate = cbgym.evaluate(log, np.eye(log.n_arms)[favourites])
    return Trial((played - random) / (best - random), estimate, fixed[0])


def main(decisions: int = 20_000, seeds: int = 1) -> None:
    for seed in range(seeds):
        with tempfile.TemporaryDirectory() as folder:
            closed, estimate, truth = trial(Path(folder, "news.db"), decisions, seed)
        print(f"Seed {seed}: gap closed {closed[0]:.1%} overall, {closed[1]:.1%} in the last tenth")
        print(f"  The fixed policy earns {truth:.4f}; from the log, {estimate}", flush=True)
        print(f"  Its 95% interval covers the truth: {estimate.low <= truth <= estimate.high}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
