import time

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import cbgym
from cbgym.service import Conflict, learner

ARMS = ["tea", "coffee"]


def rewards(path):
    return cbgym.read_log(path).rewards.tolist()


def test_a_rewarded_decision_waits_as_long_as_any_other(service, clock, path):
    first, _ = service.decide({}, ARMS), service.decide({}, ARMS)
    assert service.reward(first.id, 2) == "accepted"
    clock.now += 599.999
    service.join()
    assert service.status()["updates"] == 0
    clock.now = 1600
    service.join()
    service.join()
    status = service.status()
    assert (status["updates"], status["rewarded"], status["defaulted"]) == (2, 1, 1)
    assert rewards(path) == [2, 0]


def test_the_join_needs_no_further_call(start, clock, path):
    start(default_reward=-1).decide({}, ARMS)
    clock.now += 600
    for _ in range(600):
        time.sleep(0.05)
        try:
            assert rewards(path) == [-1]
            return
        except cbgym.LogError as error:
            assert "1 decisions still in their wait" in str(error)
    pytest.fail("the decision was never joined")


def test_a_backlog_is_joined_in_slices(service, settle, monkeypatch):
    monkeypatch.setattr(learner, "SLICE", 2)
    for _ in range(7):
        service.decide({}, ARMS)
    assert settle(service)["updates"] == 7


def test_a_reward_at_the_deadline_is_late_even_if_the_clock_goes_back(service, clock, path):
    id = service.decide({}, ARMS).id
    clock.now += 600
    assert service.reward(id, 1) == "late"
    clock.now -= 300
    assert service.reward(id, 1) == "late"
    service.join()
    assert (service.status()["late_rewards"], rewards(path)) == (2, [0])


@pytest.mark.parametrize("restart", [False, True])
def test_a_clock_that_was_ahead_does_not_stop_the_join(start, clock, path, restart):
    service = start()
    clock.now += 1e9
    first = service.decide({}, ARMS)
    service.join()
    if restart:
        service.close()
    clock.now -= 1e9
    service = start() if restart else service
    service.join()
    service.decide({}, ARMS)
    clock.now += 599
    assert service.reward(first.id, 2) == "accepted"
    clock.now += 2
    service.join()
    assert rewards(path) == [2, 0]


def test_a_wait_does_not_run_while_the_service_is_down(start, clock, settle, path):
    with start() as service:
        ids = [service.decide({}, ARMS).id for _ in range(100)]
        clock.now += 100
    clock.now += 11 * 60
    (service := start()).join()
    clock.now += 499
    assert {service.reward(id, 1) for id in ids[1:]} == {"accepted"}
    clock.now += 1
    assert service.reward(ids[0], 1) == "late"
    assert (settle(service)["updates"], rewards(path)) == (100, [0] + [1] * 99)


@pytest.mark.parametrize("jump", [3600, -3600])
def test_a_jump_of_the_systems_clock_neither_ends_nor_stretches_a_wait(start, monkeypatch, jump):
    service, now = start(clock=None, reward_wait=10), time.time()
    monkeypatch.setattr(service.engine.clock, "wall", lambda: now)
    first, second = (service.decide({}, ARMS).id for _ in range(2))
    now += jump
    for _ in range(9):
        service.join()
        now += 1
    assert (service.reward(first, 1), service.status()["waiting"]) == ("accepted", 2)
    now += 1.5
    assert service.reward(second, 1) == "late"


def test_an_outage_does_not_reopen_a_wait_that_was_over(start, monkeypatch):
    service, now = start(clock=None, reward_wait=0.25), time.time() + 100
    monkeypatch.setattr(service.engine.clock, "wall", lambda: now)
    with service.engine.store.locked():  # so that no join makes the decision final
        id = service.decide({}, ARMS).id
        for step in (0.3, 60):
            now += step
            assert service.reward(id, 1) == "late"


def test_rewards_can_be_added_up(start, settle, path):
    service = start(sum_rewards=True, default_reward=-1)
    assert service.reward("e", 1) == "early"
    service.decide({}, ARMS, id="e")
    service.decide({}, ARMS)
    assert [service.reward("e", value) for value in (2, 4)] == ["accepted", "accepted"]
    settle(service)
    assert (service.reward("e", 8), rewards(path)) == ("late", [7, -1])
    service.close()
    assert start().status()["sum_rewards"]


def test_only_the_first_reward_counts(service, settle, path):
    id = service.decide({}, ARMS).id
    assert [service.reward(id, value) for value in (0, 5)] == ["accepted", "repeated"]
    assert (settle(service)["repeated_rewards"], rewards(path)) == (1, [0])


@pytest.mark.parametrize(("gap", "earned", "unclaimed"), [(120, 3, 0), (120.5, 0, 2)])
def test_a_reward_may_come_two_minutes_early(start, clock, settle, path, gap, earned, unclaimed):
    with start() as service:
        assert [service.reward("e", value) for value in (3, 4)] == ["early", "early"]
        clock.now += gap
    clock.now += 3600
    service = start()
    service.decide({}, ARMS, id="e")
    assert (settle(service)["early_rewards"], rewards(path)) == (unclaimed, [earned])


def test_a_deferred_decision_counts_only_if_activated_in_time(service, settle, path):
    assert service.activate("early") == "early"
    for value, id in enumerate(["early", "shown", "rewarded", "late"]):
        service.decide({}, ARMS, id=id, deferred=True)
        service.reward(id, value)
    assert [service.activate("shown") for _ in range(2)] == ["accepted", "repeated"]
    status = settle(service)
    assert service.activate("late") == "late"
    assert (status["updates"], status["never_activated"], rewards(path)) == (2, 2, [0, 1])
    assert cbgym.read_log(path).notes == ["skipped 2 decisions that were never activated"]


def test_a_repeated_id_gets_the_same_answer_or_a_conflict(service, teach):
    arms = [*ARMS, *range(30)]
    first = service.decide({"a": 1, "b": 2}, arms, id="e")
    teach(service, 4)
    assert service.decide({"b": 2, "a": 1}, arms, id="e") == first
    for context, offered in [({"a": 1}, arms), ({"a": 1, "b": 2}, ARMS)]:
        with pytest.raises(Conflict, match="'e' was already used"):
            service.decide(context, offered, id="e")
    assert service.status()["decisions"] == 5


def test_a_decision_keeps_the_wait_that_it_was_given(start, clock):
    with start(reward_wait=100) as service:
        id = service.decide({}, ARMS).id
    clock.now += 50
    assert start(reward_wait=1).reward(id, 1) == "accepted"


STEPS = st.tuples(
    st.sampled_from(["decide", "defer", "reward", "activate"]),
    st.sampled_from("abc"),
    st.sampled_from([0, 0, 30, 70]),
)


@settings(max_examples=10, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(STEPS, min_size=6, max_size=14))
def test_any_order_of_calls_follows_the_stated_rules(emptied, steps):
    path, now, calls = emptied(), 0, []
    with cbgym.DecisionService(path, reward_wait=100, clock=lambda: now) as service:
        for value, (kind, id, pause) in enumerate([("decide", "z", 0), *steps], 1):
            now += pause
            calls.append((kind, id, now, value))
            if kind == "reward":
                service.reward(id, value)
            elif kind == "activate":
                service.activate(id)
            else:
                service.decide({}, ARMS, id=id, deferred=kind == "defer")
        now += 100
        service.join()
        updates = service.status()["updates"]
    expected = {}
    for kind, id, made, _ in calls:
        if kind in ("decide", "defer") and id not in expected:
            near = [(k, v) for k, i, t, v in calls if i == id and made - 120 <= t < made + 100]
            counts = kind == "decide" or any(k == "activate" for k, _ in near)
            expected[id] = next((v for k, v in near if k == "reward"), 0) if counts else None
    assert rewards(path) == [value for value in expected.values() if value is not None]
    assert updates == len(rewards(path))
