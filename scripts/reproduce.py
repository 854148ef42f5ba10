"""Rebuild the tables and plots of docs/reproductions.md. Exits with 1 if a claim fails."""

import argparse
import itertools
import math
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
from matplotlib.figure import Figure

import cbgym
from cbgym import bounds
from cbgym.reports.plots import plot_optimal, plot_regret, plot_reward
from cbgym.results.curves import mean_interval


class Claim(NamedTuple):
    subject: str
    expected: str
    measured: str
    holds: bool


def interval(values: Any, digits: int = 0) -> str:
    mean, low, _ = mean_interval(values)
    return f"{mean:,.{digits}f} ± {mean - low:,.{digits}f}"


def rare_rewards(figure: Figure, seeds: int = 2000) -> Iterator[Claim]:
    """Garivier and Cappé (2011): regret after 20,000 rounds"""
    published = {"ucb:alpha=0.5": 394, "kl-ucb": 132, "kl-ucb:plus=True": 79}
    results = cbgym.run("RareRewards-v0", list(published), rounds=20_000, seeds=seeds)
    line = bounds.lai_robbins(results.rounds, problem_of("RareRewards-v0").means)
    plot_regret(results, figure.subplots(), bounds={"Lai-Robbins (asymptotic)": line})
    for agent, expected in published.items():
        regret = results.regret[agent][:, -1]
        gap = regret.mean() / expected - 1
        measured = f"{interval(regret, 1)} ({gap:+.1%})"
        yield Claim(f"`{agent}`", f"{expected}, within 5%", measured, abs(gap) <= 0.05)
    regret = results.regret["kl-ucb"][:, -1]
    below = f"below the Lai-Robbins line, {line[-1]:.0f}"
    yield Claim("`kl-ucb`", below, interval(regret, 1), regret.mean() < line[-1])


def testbed(figure: Figure, seeds: int = 4000) -> Iterator[Claim]:
    """Sutton and Barto (2018), Figure 2.2: how often the best arm is chosen at step 1,000"""
    published = {
        f"epsilon-greedy:epsilon={e}": share for e, share in ((0, 37), (0.01, 60), (0.1, 80))
    }
    steps = [1, *range(20, 1000, 20), 999, 1000]
    options: dict[str, Any] = {"seeds": seeds, "checkpoints": steps, "fresh_instances": True}
    results = cbgym.run("TenArmedTestbed-v0", list(published), rounds=1000, **options)
    ax = figure.subplots()
    ax.scatter([1000] * 3, np.divide([*published.values()], 100), c="black", label="published")
    plot_optimal(results, ax)
    for agent, expected in published.items():
        best = 100 * np.diff(results.runs[agent].optimal)[:, -1]
        about, close = f"about {expected}%, within 5 points", abs(best.mean() - expected) <= 5
        yield Claim(f"`{agent}`", about, f"{interval(best, 1)}%", close)


def upper_bounds(figure: Figure, seeds: int = 50, rounds: int = 100_000) -> Iterator[Claim]:
    """Regret lies under each upper bound"""
    coins, adversary, advice = "FourArmedBernoulli-v0", "AdversarialBandit-v0", "ExpertAdvice-v0"
    small = {"n_arms": 2, "context_dim": 2}  # at the default size, LinUCB's bound says nothing yet
    means, linear = problem_of(coins).means, problem_of("LinearContextual-v0", **small)
    norm = math.ceil(100 * np.linalg.norm(linear.theta)) / 100
    known = {"delta": 0.05, "noise_std": 0.5, "theta_norm": norm}
    oful = "linucb:intercept=False" + "".join(f":{key}={value}" for key, value in known.items())
    sizes = {"dim": linear.theta.size, "feature_norm": math.sqrt(linear.context_dim)}
    fixed = {"regret": "fixed-arm", "env_kwargs": {"sequence": "phases", "n_arms": 5}}
    policy, experts, tuned = {"regret": "policy"}, {"n_arms": 4, "n_experts": 8}, {"anytime": False}
    cases: list[tuple[str, str, dict[str, Any], str, dict[str, Any]]] = [
        (coins, "ucb:alpha=1", {}, "ucb_gap_dependent", {"means": means}),
        (coins, "ucb:alpha=1", {}, "ucb_gap_free", {"n_arms": len(means)}),
        (coins, f"moss:alpha=1:horizon={rounds}", {}, "moss", {"n_arms": len(means)}),
        (adversary, "exp3", fixed, "exp3", {"n_arms": 5}),
        (adversary, f"exp3:horizon={rounds}", fixed, "exp3", {"n_arms": 5} | tuned),
        (advice, "exp4", policy, "exp4", experts),
        (advice, f"exp4:horizon={rounds}", policy, "exp4", experts | tuned),
        ("FiniteContextual-v0", "per-context", {}, "per_context", {"n_arms": 5, "n_contexts": 4}),
        ("LinearContextual-v0", oful, {"env_kwargs": small}, "linucb", known | sizes),
    ]
    figure.set_size_inches(11, 9)
    for ax, case in zip(figure.subplots(3, 3).flat, cases, strict=True):
        env, agent, options, name, arguments = case
        label = "linucb:delta=0.05" if agent == oful else agent
        results = cbgym.run(env, {label: agent}, rounds=rounds, seeds=seeds, **options)
        horizons = np.full_like(results.rounds, rounds) if "horizon" in agent else results.rounds
        regret, bound = results.regret[label], getattr(bounds, name)(horizons, **arguments)
        plot_regret(results, ax, log=True, bounds={f"bounds.{name}": bound})
        ax.set_ylim(0.1, 100 * bound[-1])
        ax.legend(frameon=False, loc="upper left", fontsize="small")
        curve = regret.max(axis=0) if agent == oful else regret.mean(axis=0)  # a bound on each run
        under = (curve <= bound).all()
        expected = f"`bounds.{name}`: {bound[-1]:,.0f}"
        yield Claim(f"`{label}` on `{env}`", expected, interval(regret[:, -1]), under)


def growth(figure: Figure, seeds: int = 50, rounds: int = 100_000) -> Iterator[Claim]:
    """Linear or not: regret after a tenth of the rounds, and after all"""
    cases = {
        ("AdversarialBandit-v0", "fixed-arm"): ["ucb", "exp3"],
        ("LateContexts-v0", "best-arm"): ["explore-then-commit", "linucb", "squarecb"],
    }
    figure.set_size_inches(12, 4)
    steps = np.linspace(0, rounds, 201, dtype=int)[1:].tolist()
    for ax, ((env, benchmark), agents) in zip(figure.subplots(1, 2), cases.items(), strict=True):
        results = cbgym.run(
            env, agents, rounds=rounds, seeds=seeds, regret=benchmark, checkpoints=steps
        )
        plot_regret(results, ax)
        for agent, regret in results.regret.items():
            early, late = regret[:, 19], regret[:, -1]
            factor = late.mean() / max(early.mean(), math.sqrt(rounds / 10))
            linear = agent == agents[0]
            yield Claim(
                f"`{agent}` on `{env}`",
                "linear" if linear else "sublinear",
                f"{interval(early)}, then {interval(late)}",
                factor > 9 if linear else factor < 5,
            )


def news(figure: Figure, seeds: int = 50, rounds: int = 50_000) -> Iterator[Claim]:
    """Clicks in 100 rounds of `NewsRecommendation-v0`"""
    rising = ["ab-test", "thompson", "linucb", "oracle"]
    results = cbgym.run("NewsRecommendation-v0", rising, rounds=rounds, seeds=seeds)
    plot_reward(results, figure.subplots())
    rates = {agent: 100 * reward[:, -1] / rounds for agent, reward in results.reward.items()}
    for lower, higher in itertools.pairwise(rising):
        surely = mean_interval(rates[higher] - rates[lower])[1] > 0
        measured = f"{interval(rates[higher], 2)} against {interval(rates[lower], 2)}"
        yield Claim(f"`{higher}`", f"more than `{lower}`", measured, surely)


def stopping_times(figure: Figure, seeds: int = 2000) -> Iterator[Claim]:
    """Garivier and Kaufmann (2016): rounds until the stopping rule names an arm, at δ = 0.1"""
    restated = {
        (0.5, 0.45, 0.43, 0.4): {"track-and-stop": 4220, "uniform": 6900},
        (0.3, 0.21, 0.2, 0.19, 0.18): {"track-and-stop": 1400, "uniform": 2390},
    }
    figure.set_size_inches(11, 4)
    for ax, (means, expected) in zip(figure.subplots(1, 2), restated.items(), strict=True):
        options: dict[str, Any] = {"seeds": seeds, "env_kwargs": {"means": means}, "n_jobs": 1}
        found = cbgym.identify(
            "BernoulliBandit-v0", list(expected), delta=0.1, threshold="heuristic", **options
        )
        for agent, rounds in found.rounds.items():
            ax.hist(rounds, np.linspace(0, 3 * expected["uniform"], 40), alpha=0.6, label=agent)
            gap = rounds.mean() / expected[agent] - 1
            within = f"{expected[agent]:,}, within 10%"
            measured = f"{interval(rounds)} ({gap:+.1%})"
            yield Claim(f"`{agent}` on {means}", within, measured, abs(gap) <= 0.1)
        ax.set(title=f"means {means}", xlabel="rounds until it stops", ylabel="runs")
        ax.legend(frameon=False)


def error_rates(figure: Figure, seeds: int = 50, best: float = 0.55) -> Iterator[Claim]:
    """Wrong answers under the default threshold, at δ = 0.1, with 99 arms at 0.5 and one above"""
    agents, means = ["track-and-stop", "uniform"], [0.5] * 99 + [best]
    options: dict[str, Any] = {"delta": 0.1, "seeds": seeds, "env_kwargs": {"means": means}}
    found = cbgym.identify("BernoulliBandit-v0", agents, **options)
    ax = figure.subplots()
    ax.boxplot(list(found.rounds.values()), tick_labels=agents)
    ax.set(ylabel="rounds until it stops", ylim=0)
    for agent, correct in found.correct.items():
        measured = f"{(~correct).sum()} of {seeds}, after {interval(found.rounds[agent])} rounds"
        yield Claim(f"`{agent}`", "at most 10%", measured, correct.mean() >= 0.9)


def switches(figure: Figure, seeds: int = 50, rounds: int = 20_000) -> Iterator[Claim]:
    """Besson et al. (2022): `glr-klucb` beside `sliding-window-ucb`, on abrupt switches"""
    rare = "a poor arm gets better"  # it is played too seldom for the test to see that soon
    cases: dict[str, dict[str, Any]] = {
        "the best arm gets worse": {"period": rounds // 10},
        rare: {"means": [[0.5, 0.2], [0.5, 0.9]], "period": rounds // 4},
        "one arm changes at a time": {
            "means": [[0.3, 0.5, 0.9], [0.3, 0.2, 0.9], [0.3, 0.2, 0.1], [0.7, 0.2, 0.1]],
            "switches": [rounds // 5, 2 * rounds // 5, 7 * rounds // 10],
        },
    }
    windows = ["sliding-window-ucb", *(f"sliding-window-ucb:window={w}" for w in (300, 3000))]
    figure.set_size_inches(9, 11)
    for ax, (name, arguments) in zip(figure.subplots(3), cases.items(), strict=True):
        agents = ["glr-klucb", "m-ucb", *windows]
        results = cbgym.run(
            "SwitchingBandit-v0", agents, rounds=rounds, seeds=seeds, env_kwargs=arguments
        )
        plot_regret(results, ax)
        ax.set_title(name)
        ours = results.regret["glr-klucb"][:, -1]
        theirs = min((results.regret[window][:, -1] for window in windows), key=np.mean)
        side = "above" if name == rare else "below"
        expected = f"{side} the best of three windows, {interval(theirs)}"
        holds = (ours.mean() < theirs.mean()) == (side == "below")
        yield Claim(f"`glr-klucb`, where {name}", expected, interval(ours), holds)


def worst_case(figure: Figure, seeds: int = 3, rounds: int = 1_000_000) -> Iterator[Claim]:
    """Lattimore and Szepesvári (2020), Theorem 22.1: the worst regret over the lengths of θ"""
    horizons = np.array([rounds // 100, rounds // 10, rounds])
    theta = problem_of("LinearBandit-v0").theta
    ax, regrets = figure.subplots(), []
    for length in 2.0 ** np.arange(-4, 2):
        options: dict[str, Any] = {"checkpoints": horizons, "env_kwargs": {"theta": length * theta}}
        results = cbgym.run(
            "LinearBandit-v0", "phased-elimination", rounds=rounds, seeds=seeds, **options
        )
        regrets.append(results.regret["phased-elimination"].mean(axis=0))
        ax.loglog(horizons, regrets[-1], "o-", label=f"|θ| = {length:g}")
    ax.set(xlabel="rounds", ylabel="regret")
    ax.legend(frameon=False)
    worst = np.max(regrets, axis=0)
    power = np.polyfit(np.log(horizons), np.log(worst), 1)[0]
    measured = f"T^{power:.2f}: " + ", ".join(f"{regret:,.0f}" for regret in worst)
    yield Claim("`phased-elimination`", "T^0.5, within 0.1", measured, abs(power - 0.5) <= 0.1)


def cascades(figure: Figure, seeds: int = 50, slots: Sequence[int] = (2, 4)) -> Iterator[Claim]:
    """Kveton, Szepesvári, Wen and Ashkan (2015): regret after 100,000 lists"""
    agents = ["cascade-ucb", "cascade-kl-ucb", "cascade-thompson"]
    restated = {2: (1274, 361, 180), 4: (986, 260, 125)}
    figure.set_size_inches(12, 4)
    for ax, k in zip(figure.subplots(1, 2), slots, strict=False):
        setting = {"means": [0.2] * k + [0.05] * (16 - k), "n_slots": k}
        results = cbgym.run(
            "CascadeBandit-v0", agents, rounds=100_000, seeds=seeds, env_kwargs=setting
        )
        plot_regret(results, ax)
        ax.set_title(f"{k} slots")
        for agent, expected in zip(agents, restated[k], strict=True):
            regret = results.regret[agent][:, -1]
            gap, is_limit = regret.mean() / expected - 1, agent == "cascade-thompson"
            claim = f"at most {expected}" if is_limit else f"{expected:,}, within 10%"
            holds = gap <= 0 if is_limit else abs(gap) <= 0.1
            yield Claim(f"`{agent}`, {k} slots", claim, f"{interval(regret)} ({gap:+.1%})", holds)


def problem_of(env: str, **arguments: Any) -> Any:
    return gym.make(env, **arguments).get_wrapper_attr("problem")


EXPERIMENTS: list[Callable[..., Iterator[Claim]]] = [
    rare_rewards,
    testbed,
    upper_bounds,
    growth,
    news,
    stopping_times,
    error_rates,
    switches,
    worst_case,
    cascades,
]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("reproductions"), help="for the plots")
    parser.add_argument("names", nargs="*", help="only these experiments")
    arguments = parser.parse_args()
    out, known = arguments.out, {each.__name__: each for each in EXPERIMENTS}
    if unknown := set(arguments.names) - set(known):
        parser.error(f"there is no experiment {min(unknown)}; choose from {', '.join(known)}")
    out.mkdir(parents=True, exist_ok=True)
    failed = False
    for experiment in (known[name] for name in arguments.names or known):
        figure = Figure(figsize=(8, 4.2), layout="constrained")
        print(f"\n## {experiment.__doc__}\n\n| Agent | Expected | Measured | Holds |")
        print("|---|---|---|---|")
        for *cells, holds in experiment(figure):
            print("|", " | ".join([*cells, "yes" if holds else "**no**"]), "|", flush=True)
            failed |= not holds
        figure.savefig(out / f"{experiment.__name__.replace('_', '-')}.png", dpi=80)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
