import pandas as pd
import pytest

import cbgym
from cbgym.service import Conflict

ITEMS = {f"i{n}": {"kind": ["tea", "coffee"][n % 2], "price": n} for n in range(600)}


def played(path):
    """The name and the features of the arm played in each round of the log."""
    log = cbgym.read_log(path)
    pairs = zip(log.actions, log.played, strict=True)
    return [(log.arms[arm], dict(log.arm_rows.row(row))) for arm, row in pairs]


def test_a_decision_keeps_the_features_that_its_arm_had_then(start, settle, path):
    with start() as service:
        service.add_arms({"tea": {"kind": "green", "price": 2}, "milk": {}})
        first = service.decide({}, ["tea"], id="e")
        service.decide({}, {"tea": {"kind": "black", "hot": True}})
        service.add_arms({"tea": {"price": 3}})
        service.remove_arms(["milk"])
        service.decide({})
        service.decide({}, ["milk"])
    service = start()
    assert service.arms() == {"tea": {"price": 3}}
    assert service.decide({}, ["tea"], id="e") == first
    with pytest.raises(Conflict):
        service.decide({}, id="e")
    assert settle(service)["updates"] == 4
    assert played(path) == [
        ("tea", {"kind=green": 1, "price": 2}),
        ("tea", {"kind=black": 1, "hot": 1, "price": 2}),
        ("tea", {"price": 3}),
        ("milk", {}),
    ]
    assert cbgym.read_log(path).probabilities.tolist() == [1] * 4


def test_it_learns_over_a_whole_catalogue_as_a_bandit_would(service, settle, path):
    service.add_arms(pd.DataFrame.from_dict(ITEMS, orient="index"))
    twin, decisions = cbgym.Bandit(ITEMS), [service.decide({"plan": "pro"}) for _ in range(60)]
    for id, arm, probability in decisions:
        service.reward(id, click := float(ITEMS[arm]["kind"] == "tea"))
        twin.update({"plan": "pro"}, arm, click, probability)
    assert settle(service)["registered_arms"] == 600
    served = service.agent()
    assert served.arms == twin.arms
    shares = twin.score_offer({"plan": "pro"}, twin.offer())[0]
    assert served.score_offer({"plan": "pro"}, served.offer())[0] == pytest.approx(shares)
    assert shares[::2].sum() > 0.8
    _, arm, probability = service.decide({"plan": "pro"})
    assert probability == pytest.approx(0.05 / 600 + 0.95 * shares[int(arm[1:])])
    assert cbgym.read_log(path).n_arms == 600


def test_a_request_may_be_a_row_and_a_table(service, settle, path):
    user, arms = pd.Series({"plan": "pro", "age": None}), pd.DataFrame({"price": [2]}, ["tea"])
    assert service.decide(user, arms).arm == "tea"
    settle(service)
    assert (played(path), cbgym.read_log(path).named.names) == (
        [("tea", {"price": 2})],
        ["plan=pro"],
    )


def test_a_deployed_bandit_brings_its_arms(service):
    service.add_arms(["old"])
    service.deploy(cbgym.Bandit({7: {"price": 1}}))
    assert (service.decide({})[1:], service.arms()) == ((7, 1.0), {7: {"price": 1}})
    service.deploy(cbgym.Bandit())
    service.rollback(1)
    assert service.agent().arms == [7]


def test_bad_arms_change_nothing(service):
    service.add_arms(["a", "b"])
    for change, arms, cause in [
        (service.add_arms, ["c", "c"], "twice"),
        (service.add_arms, ["c", "\n"], "an arm's id"),
        (service.add_arms, {"c": {"x": object()}}, "a feature must be"),
        (service.remove_arms, ["a", "z"], "'z' is not registered"),
        (lambda arms: service.decide({}, arms), ["a", "a"], "twice"),
    ]:
        with pytest.raises(ValueError, match=cause):
            change(arms)
    assert list(service.arms()) == ["a", "b"]


def test_the_catalogue_over_http(client, settle, service, path):
    actions = [{"id": id, "features": [features]} for id, features in ITEMS.items()]
    assert client.send("POST", "/catalogue", {"actions": [{"id": "gone"}]}).status == 200
    assert client.send("PUT", "/catalogue", {"actions": actions}).body == {"registered_arms": 600}
    assert client.send("DELETE", "/catalogue?arm=i0&arm=i1").body == {"registered_arms": 598}
    assert client.send("GET", "/catalogue").body["actions"][0] == {
        "id": "i2",
        "features": [{"kind=tea": 1, "price": 2}],
    }
    request = {"excludedActions": [f"i{n}" for n in range(100)], "eventId": "e"}
    answer = client.rank(request).body
    assert client.rank(request).body == answer
    assert [arm["probability"] for arm in answer["ranking"]] == pytest.approx([1 / 500] * 20)
    assert min(int(arm["id"][1:]) for arm in answer["ranking"]) >= 100
    assert len(client.rank({"actions": actions}).body["ranking"]) == 600
    settle(service)
    arm = answer["rewardActionId"]
    assert played(path)[0] == (arm, {f"kind={ITEMS[arm]['kind']}": 1, "price": int(arm[1:])})


def test_false_in_a_request_replaces_a_registered_feature(service, settle, path):
    service.add_arms({"tea": {"in_stock": True, "price": 2}})
    service.decide({}, {"tea": {"in_stock": False}})
    settle(service)
    assert cbgym.Bandit().fit(cbgym.read_log(path)).offer().arms[0].features == [("price", 2)]


def test_arms_are_the_same_however_often_they_have_come(service, settle, path):
    prices = [1, 2, 1, 1, 3, 1, 2, 2]
    for price in prices:
        service.decide({}, {"tea": {"price": price}})
    settle(service)
    assert played(path) == [("tea", {"price": price}) for price in prices]
    assert len(service.engine.catalogue._known) == 2  # 3 came only once
