"""A simulated film site with about 30% likes, as unlike a shop with rare clicks as possible.

A few thousand users come back again and again, popular films are offered most, tastes are partly
hidden factors that no feature shows, and features are as in MovieLens: numeric ids, an age, a job,
genres joined by `|`, a title and a year.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

DELAY = 100  # visits before a reward arrives; `scripts/bandit_regret.py` reads this
Features = dict[str, Any]


class Visit(NamedTuple):
    user: Features
    offer: dict[str, Features]
    means: np.ndarray  # hidden: each offered film's chance of a like
    coin: float


def visits(
    rounds: int = 40_000, seed: int = 0, offered: int = 10, items: int = 1500, users: int = 2000
) -> Iterator[Visit]:
    rng = np.random.default_rng([seed, 1])
    genres = rng.random((items, 18)) < rng.dirichlet(np.full(18, 1.5)) * 1.5
    genres[np.arange(items), rng.integers(18, size=items)] = True
    years = 2000 - rng.exponential(12, items).astype(int)
    fame = rng.lognormal(0, 1.2, items)
    quality = rng.normal(0, 0.6, items) + 0.25 * np.log(fame) + genres @ rng.normal(0, 0.25, 18)
    quality += 0.4 * np.tanh((1990 - years) / 15)
    films = [
        {
            "title": " ".join(f"w{w}" for w in rng.zipf(1.4, rng.integers(1, 5)) % 2000)
            + f" ({years[i]})",
            "genres": "|".join(f"g{g}" for g in np.flatnonzero(genres[i])),
            "year": int(years[i]),
        }
        for i in range(items)
    ]

    ages, genders, jobs = (rng.integers(*ends, users) for ends in [(14, 70), (0, 2), (0, 21)])
    tastes = rng.normal(0, 0.3, (users, 18)) + rng.normal(0, 0.25, (2, 18))[genders]
    tastes += (
        np.outer((ages - 40) / 16, rng.normal(0, 0.2, 18)) + rng.normal(0, 0.08, (21, 18))[jobs]
    )
    hidden = rng.normal(0, 0.5, (users, 4)), rng.normal(0, 0.5, (items, 4))
    kindness, activity = rng.normal(-1.15, 0.8, users), rng.lognormal(0, 1, users)
    zips, popularity = rng.integers(10_000, 99_999, users), np.cumsum(fame / fame.sum())
    for u in rng.choice(users, rounds, p=activity / activity.sum()):
        user = {"user_id": int(u), "age": int(ages[u]), "gender": "FM"[genders[u]]}
        user |= {"job": f"j{jobs[u]}", "zip": f"z{zips[u]}"}
        drawn = popularity.searchsorted(rng.random(4 * offered)).clip(max=items - 1)
        shown = np.array(list(dict.fromkeys(drawn.tolist()))[:offered])
        odds = kindness[u] + quality[shown] + genres[shown] @ tastes[u]
        odds += hidden[1][shown] @ hidden[0][u]
        odds -= 0.3 * abs(years[shown] - (2020 - ages[u])) / 15 - 0.3  # films of one's youth
        yield Visit(user, {f"m{i}": films[i] for i in shown}, 1 / (1 + np.exp(-odds)), rng.random())
