import itertools
import pickle

import numpy as np
import pandas as pd
import pytest
from gymnasium.spaces import Box, Discrete
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsRegressor

from cbgym import Log, evaluate
from cbgym.agent.loop_owner import LoopOwner
from cbgym.agents import EpsilonGreedy, Hedge, LinUCB, ThompsonSampling
from cbgym.logs.errors import EvaluationWarning
from cbgym.offline.estimate import INTERVALS
from cbgym.offline.evaluator import FIXED
from cbgym.offline.models import predict_rewards


class OwnLoop(LoopOwner):
    def play(self, make_env, rounds):
        raise AssertionError("a log has no environment to step")


def world(n=3000, seed=0, logger=(0.5, 0.3, 0.2), noise=True):
    """A log, every arm's mean, and the best policy."""
    rng = np.random.default_rng(seed)
    contexts = rng.uniform(-1, 1, (n, 2))
    means = 0.5 + contexts @ np.array([[0.4, 0, -0.2], [0, 0.4, -0.2]])
    actions = rng.choice(3, n, p=logger)
    earned = means[np.arange(n), actions]
    rewards = rng.random(n) < earned if noise else earned
    log = Log(contexts, actions, rewards, np.array(logger)[actions], 3)
    return log, means, np.eye(3)[means.argmax(axis=1)]


@pytest.mark.parametrize(
    ("estimator", "interval"),
    [
        *itertools.product(["dr", "ips", "snips"], INTERVALS),
        ("switch", "auto"),
        ("shrinkage", "auto"),
    ],
)
def test_every_estimator_and_interval_finds_the_value_and_the_gain(estimator, interval):
    log, means, best = world()
    truth = means.max(axis=1).mean()
    for baseline, expected in [(None, truth), ("logger", truth - 0.5), ([0, 0, 1], truth - 0.5)]:
        estimate = evaluate(
            log, best, estimator, baseline=baseline, interval=interval, confidence=0.99
        )
        assert estimate.low < expected < estimate.high
        assert estimate.low < estimate.value < estimate.high
        assert estimate.high - estimate.low < (0.6 if interval == "sequence" else 0.2)
        assert estimate.warnings == ()


def test_an_exact_model_gives_the_truth_and_a_zero_model_gives_ips():
    log, means, best = world(noise=False)
    rows = np.random.default_rng(0).permutation(len(log))
    for name in ("dr", "dm"):
        exact = evaluate(log[rows], best[rows], name, reward_model=means[rows])
        assert exact.value == pytest.approx(means.max(axis=1).mean())
    zero = evaluate(log, best, reward_model=0 * means)
    assert zero.value == pytest.approx(evaluate(log, best, "ips").value)


def test_a_wrong_model_does_not_fool_the_interval_of_the_direct_method():
    log, means, best = world()
    with pytest.warns(EvaluationWarning, match="reward model is off.*DR gives 0.7"):
        estimate = evaluate(log, best, "dm", reward_model=0 * means + 0.2)
    assert estimate.low == estimate.value == pytest.approx(0.2)
    assert estimate.high > means.max(axis=1).mean()
    with pytest.warns(EvaluationWarning, match="leaves out the reward model's error"):
        evaluate(log, best, "dm", interval="gaussian")


@pytest.mark.parametrize(
    "model", [None, LogisticRegression(), RandomForestRegressor(5, max_depth=3)]
)
def test_reward_models_learn_and_are_left_unchanged(model):
    log, means, best = world()
    before = pickle.dumps(model)
    first, second = (evaluate(log, best, "dm", reward_model=model) for _ in range(2))
    assert first == second
    assert first.value == pytest.approx(means.max(axis=1).mean(), abs=0.05)
    assert pickle.dumps(model) == before


def test_a_model_that_memorises_is_not_asked_about_its_own_rows():
    log, _, _ = world()
    rng = np.random.default_rng(1)
    noise = rng.normal(size=len(log))
    table = predict_rewards(log.contexts, log.actions, noise, 3, rng, KNeighborsRegressor(1))
    assert abs(np.corrcoef(table[np.arange(len(log)), log.actions], noise)[0, 1]) < 0.06


def test_one_row_decides_all():
    log = Log(None, [0] * 100, [0] * 99 + [1], [1] * 99 + [0.001], 2)
    with pytest.warns(EvaluationWarning, match="effective sample size is only 1.21"):
        estimate = evaluate(log, [1, 0], "ips")
    assert estimate.effective_sample_size == pytest.approx(1.21, abs=0.005)
    assert (estimate.value, estimate.low, estimate.high, estimate.max_weight) == (10, 0, 1, 1000)


@pytest.mark.parametrize("estimator", ["ips", "snips", "dr", "dm"])
def test_missing_support_widens_the_interval_to_all_that_is_possible(estimator):
    log = Log(None, [0, 1] * 2000, [1] * 4000, [0.5] * 4000, 3)
    with pytest.warns(EvaluationWarning, match="never logged|mean weight is 0.6"):
        estimate = evaluate(log, [0.3, 0.3, 0.4], estimator)
        gain = evaluate(log, [0.3, 0.3, 0.4], estimator, baseline="logger")
    assert (estimate.low, estimate.high) == pytest.approx((0.6, 1), abs=0.01)
    assert gain.low <= -0.4 + 1e-9 and gain.high >= 0


def test_wrong_propensities_are_reported():
    log, _, best = world()
    log.probabilities /= 2
    with pytest.warns(EvaluationWarning, match="propensities are wrong"):
        estimate = evaluate(log, best)
    assert estimate.mean_weight == pytest.approx(2, abs=0.15)
    assert estimate.high - estimate.low > 0.5


def test_a_context_that_holds_the_outcome_is_reported():
    log, means, best = world()
    log.contexts = np.column_stack([log.contexts, log.rewards]).astype(np.float32)
    with pytest.warns(EvaluationWarning, match="DR and IPS disagree"):
        estimate = evaluate(log, best)
    assert estimate.low < means.max(axis=1).mean() < estimate.high


def test_no_clicks_do_not_prove_a_rate_of_zero():
    log = Log(None, [0, 1] * 150, [0] * 300, [0.5] * 300)
    for policy in ("logger", [0.5, 0.5], [1, 0]):
        assert 2.9 / 300 < evaluate(log, policy).high < 0.03


def test_pairing_narrows_the_interval_of_a_difference():
    log, _, best = world()
    alone, paired = evaluate(log, best), evaluate(log, best, baseline=0.9 * best + 0.1 / 3)
    assert paired.high - paired.low < 0.5 * (alone.high - alone.low)


@pytest.mark.parametrize("estimator", ["ips", "snips", "dr", "replay"])
def test_counts_undo_subsampling(estimator):
    log, means, best = world(20_000)
    rows = (log.rewards == 1) | (np.arange(len(log)) % 5 == 0)
    part = log[rows]
    part.counts = np.where(part.rewards == 1, 1.0, 5.0)
    estimate = evaluate(part, best[rows], estimator)
    assert estimate.low < means.max(axis=1).mean() < estimate.high < estimate.low + 0.1
    assert evaluate(part, "logger").value == pytest.approx(0.5, abs=0.02)


def test_estimated_propensities_recover_the_value_and_say_so():
    log, means, best = world()
    guessed = Log(log.contexts, log.actions, log.rewards, estimate_probabilities=True)
    assert guessed.probabilities == pytest.approx(log.probabilities, abs=0.08)
    with pytest.warns(EvaluationWarning, match="propensities are estimates"):
        assert evaluate(guessed, best).value == pytest.approx(means.max(axis=1).mean(), abs=0.04)


def test_every_form_of_a_policy_gives_the_same_estimate():
    log, _, _ = world(300)
    table = np.eye(3)[(log.contexts[:, 0] > 0).astype(int)]

    class Own:
        def act(self, context):
            self.touched = True
            return int(context[0] > 0)

    class Overriding(LinUCB):
        act = Own.act

    own = Own()
    forms = [own, Overriding(log.observation_space, log.action_space), table[..., None]]
    forms += [lambda x: int(x[0] > 0), lambda x: [x[0] <= 0, x[0] > 0, 0], pd.DataFrame(table)]
    assert {evaluate(log, form) for form in forms} == {evaluate(log, table)}
    assert not vars(own)


@pytest.mark.parametrize("estimator", ["dr", "replay", "dr-ns"])
@pytest.mark.parametrize("kind", [EpsilonGreedy, ThompsonSampling])
def test_the_callers_agent_is_unchanged(kind, estimator):
    log, _, _ = world(600)
    agent = kind(log.observation_space, log.action_space, seed=0).fit(log[:100])
    before = pickle.dumps(agent)
    evaluate(log[100:], agent, estimator)
    assert pickle.dumps(agent) == before


def test_an_agent_reads_another_log_with_its_own_encoder():
    def shop(ages):
        arms = np.arange(len(ages)) % 2
        table = pd.DataFrame({"age": ages})
        return Log(table, arms, arms == (ages > 50), np.full(len(ages), 0.5))

    everyone, seniors = shop(np.linspace(20, 80, 400)), shop(np.linspace(60, 80, 400))
    agent = LinUCB(everyone.observation_space, everyone.action_space, alpha=0).fit(everyone)
    assert evaluate(seniors, agent, "ips").value == 1
    seniors.arms = ["a", "b"]
    with pytest.raises(ValueError, match=r"arms are \[0, 1\], and the log's \['a', 'b'\]"):
        evaluate(seniors, agent)


def test_policies_keep_to_the_available_arms():
    log = Log(None, [0, 2] * 50, [0, 1] * 50, [0.5] * 100, available=[[1, 0, 1]] * 100)
    agent = LinUCB(log.observation_space, log.action_space)
    assert evaluate(log, agent, "ips").value == evaluate(log, [1 / 3] * 3, "ips").value == 0.5
    with pytest.raises(ValueError, match=r"row 0.*rules out"):
        evaluate(log, np.full((100, 3), 1 / 3))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"policy": [0.5, 0.5]}, r"needs \(50, 3\)"),
        ({"policy": [0.5, 0.2, 0.2]}, "sum to 0.8"),
        ({"policy": [1.5, -0.5, 0]}, "probability -0.5"),
        ({"policy": [np.nan, 0, 1]}, "probability nan"),
        ({"policy": LinUCB}, "not its class"),
        ({"policy": "best"}, "a policy must be"),
        ({"policy": lambda x: 3}, "arm 3 is not among the log's arms, 0 to 2"),
        ({"policy": {"tea": 1}}, "'tea' is not among"),
        ({"policy": Hedge(Box(0, 1), Discrete(3)), "estimator": "replay"}, "all arms' rewards"),
        ({"policy": OwnLoop()}, "LoggedReplay-v0"),
        ({"reward_model": LogisticRegression}, "not its class"),
        ({"estimator": "snps"}, "did you mean 'snips'"),
        ({"interval": "gauss"}, "did you mean 'gaussian'"),
        ({"confidence": 95}, "confidence"),
        ({"reward_range": (0, 0.5)}, "outside reward_range"),
        ({"reward_range": (1, 0)}, "reward_range must"),
        ({"max_weight": 1.5}, "above max_weight"),
        ({"reward_model": np.zeros((50, 2))}, "reward_model"),
        ({"reward_model": np.full((50, 3), np.nan)}, "row 0.*reward_model"),
    ],
)
def test_bad_input_is_named(options, message):
    with pytest.raises(ValueError, match=message):
        evaluate(world(50)[0], **{"policy": [1, 0, 0]} | options)


@pytest.mark.filterwarnings("error::RuntimeWarning", "ignore::UserWarning")
@pytest.mark.parametrize("interval", INTERVALS)
@pytest.mark.parametrize("estimator", [*FIXED, "replay", "dr-ns"])
@pytest.mark.parametrize("n", [1, 2])
def test_the_shortest_logs_get_an_answer_and_a_warning(n, estimator, interval):
    log = Log(None, [0, 1], [1, 0], [0.5, 0.5])[:n]
    for policy in ([0.8, 0.2], [0, 1]):
        for baseline in (None, "logger"):
            assert evaluate(log, policy, estimator, interval=interval, baseline=baseline).warnings


@pytest.mark.parametrize("arms", [["tea", "coffee", "milk"], [4000123, 17, 90210], [2, 1, 3]])
def test_policies_and_models_may_name_their_arms(arms):
    first, second, third = arms
    log = Log(None, arms * 50, [1, 0, 0.5] * 50, 1 / 3)
    mixed = {first: 0.75, second: 0.25}
    for policy in (mixed, pd.Series(mixed), pd.DataFrame([mixed | {third: 0}] * 150)):
        assert evaluate(log, policy, "ips").value == pytest.approx(0.75)
    for policy in (lambda _: third, [third] * 150, pd.Series([third] * 150)):
        assert evaluate(log, policy, "ips").value == pytest.approx(0.5)
    model = pd.DataFrame([{first: 1, second: 0, third: 0.5, 0: 0}] * 150)[log.arms[::-1]]
    assert evaluate(log, mixed, "dm", reward_model=model).value == pytest.approx(0.75)


def test_an_agent_is_not_scored_unawares_on_the_rounds_that_it_was_fitted_to():
    log, _, _ = world(600)
    train, test = log.split()
    agent = LinUCB(log.observation_space, log.action_space).fit(train)
    assert evaluate(test, agent).warnings == ()
    with pytest.warns(EvaluationWarning, match="fitted to 300 of these rounds"):
        evaluate(log, agent)
    assert len(pickle.loads(pickle.dumps(log))) == 600


def test_a_second_log_is_fitted_in_the_encoding_of_the_first():
    ages = np.r_[np.linspace(20, 80, 100), np.linspace(60, 80, 100)]
    arms = np.arange(200) % 2
    rounds = pd.DataFrame({"age": ages}), arms, arms == (ages > 50)
    first, second = (Log(*(c[rows] for c in rounds), 0.5) for rows in np.s_[:100, 100:])
    whole = Log(*rounds, 0.5, encoder=first.encoder)
    spaces = first.observation_space, first.action_space
    in_turn, at_once = LinUCB(*spaces).fit(first).fit(second), LinUCB(*spaces).fit(whole)
    assert in_turn.encoder is first.encoder
    assert in_turn.scores([1.0]) == pytest.approx(at_once.scores([1.0]))
    with pytest.raises(ValueError, match="Bandit learns new ones"):
        in_turn.fit(Log(rounds[0], np.array(["a", "b"])[arms], rounds[2], 0.5))


def test_an_interval_widened_by_a_possible_weight_says_so():
    rng = np.random.default_rng(0)
    log = Log(None, [0, 1] * 1000, rng.random(2000) < 0.01, 0.5)
    with pytest.warns(EvaluationWarning, match="weights can reach 500"):
        assert evaluate(log, [1, 0], max_weight=500).high > 0.05


def test_wrong_propensities_do_not_cross_the_ends_of_the_sequence():
    log = Log(None, [0, 1] * 500, [0, 0, 1, 1] * 250, 0.1)
    with pytest.warns(EvaluationWarning, match="propensities are wrong"):
        estimate = evaluate(log, [0.5, 0.5], interval="sequence")
    assert (estimate.low, estimate.high) == (0, 1)


def test_too_many_rounds_for_the_arms_are_refused():
    with pytest.raises(ValueError, match="10,000 rounds and 100,000 arms are too many"):
        evaluate(
            Log(None, np.arange(10_000), np.zeros(10_000), 0.1, 100_000),
            {0: 1},
            reward_model=LogisticRegression(),
        )
