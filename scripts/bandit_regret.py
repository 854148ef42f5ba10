"""The regret of the default `Bandit`, beside each of Vowpal Wabbit's settings.

    python scripts/bandit_regret.py [SIMULATOR.py] [--seeds 0 1 2] [--slots 5] [--only cbgym]

A simulator is a file with `visits(rounds=, seed=)` and `DELAY`, as `benchmarks/ratings.py` is.
With several slots, slot j (from 1) is looked at with probability 1/j.
"""

import argparse
import runpy
from pathlib import Path

from benchmarks.visits import VW_SETTINGS, Ours, Vowpal, VowpalSlots, regret


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    ratings = Path(__file__).parent / "benchmarks" / "ratings.py"
    parser.add_argument("simulator", nargs="?", default=str(ratings))
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--slots", type=int, default=1)
    parser.add_argument("--rounds", type=int, help="by default, the simulator's")
    parser.add_argument("--only", choices=["cbgym", "vw"])
    arguments = parser.parse_args()

    simulator = runpy.run_path(arguments.simulator)
    looks = [1 / (j + 1) for j in range(arguments.slots)]
    length = {"rounds": arguments.rounds} if arguments.rounds else {}
    rival = Vowpal if arguments.slots == 1 else VowpalSlots
    for seed in arguments.seeds:
        visits, lost = list(simulator["visits"](seed=seed, **length)), {}
        names = {"cbgym": ["cbgym"], "vw": VW_SETTINGS}.get(arguments.only, ["cbgym", *VW_SETTINGS])
        for name in names:
            player = Ours(seed) if name == "cbgym" else rival(name, seed)
            lost[name] = regret(player, visits, simulator["DELAY"], looks)
            print(seed, name, round(lost[name], 1), flush=True)
        if not arguments.only:
            print(seed, f"cbgym / the best setting: {lost.pop('cbgym') / min(lost.values()):.2f}")


if __name__ == "__main__":
    main()
