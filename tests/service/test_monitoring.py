import numpy as np
import pytest
from prometheus_client.parser import text_string_to_metric_families
from service_harness import in_thread

import cbgym
from cbgym.service.overview import Sums, estimate_lift

ARMS = ["<img src=x onerror='document.title=1'>", "<b>tea</b> & milk", "</td><script>1</script>"]


@pytest.fixture
def busy(start, clock, settle):
    """A service with 90 final decisions, of which one was erased, and one that waits."""
    service, rng = start(explore=0.5), np.random.default_rng(0)
    for n in range(90):
        id, arm, _ = service.decide({"user": n}, ARMS)
        if rng.random() < 0.2 + 0.3 * ARMS.index(arm):
            service.reward(id, 1)
        clock.now += 60
    service.decide({}, ARMS, deferred=True)
    settle(service)
    service.decide({}, ARMS)
    service.forget({"user": 3})
    return service


def lift_in(log):
    weights = (log.actions == log.arms.index(ARMS[0])) / log.probabilities
    return log.rewards.mean() - weights @ log.rewards / weights.sum()


def test_the_dashboards_numbers_and_the_metrics_equal_the_logs(busy, path):
    log = cbgym.read_log(path)
    with in_thread(busy) as client:
        assert client.rank({"actions": [{"id": "a"}]}).status == 201
        assert client.rank({"actions": []}).status == 400
        data = client.send("GET", "/dashboard/data").body
        text = client.send("GET", "/metrics").body.decode()
    assert (data["rounds"], data["missing"]) == (len(log), (log.rewards == 0).sum())
    assert data["mean_reward"] == pytest.approx(log.rewards.mean())
    assert data["lift"]["lift"] == pytest.approx(lift_in(log))
    assert {arm: n for arm, n, _ in data["arms"]} == dict(
        zip(log.arms, np.bincount(log.actions), strict=True)
    )
    assert sum(n * mean for _, n, mean in data["series"]) == pytest.approx(log.rewards.sum())
    assert [(each["route"], each["requests"], each["failed"]) for each in data["latency"]] == [
        ("rank", 2, 1)
    ]

    samples = [
        sample for family in text_string_to_metric_families(text) for sample in family.samples
    ]
    values = {(sample.name, *sample.labels.values()): sample.value for sample in samples}
    assert (values["cbgym_decisions_total",], values["cbgym_waiting_decisions",]) == (93, 2)
    assert values["cbgym_final_decisions", "rewarded"] == log.rewards.sum()
    assert values["cbgym_request_seconds_count", "rank", "400"] == values["cbgym_database_up",] == 1


@pytest.mark.parametrize(
    ("step", "n_arms", "rate"), [(20, 2, 0.5), (100, 20, 0.03), (4000, 5, 0.02)]
)
def test_the_lifts_interval_covers_the_truth_at_every_look(step, n_arms, rate):
    rng, covered, clear = np.random.default_rng(0), 0, 0
    chance = 0.1 / n_arms  # of the baseline, which earns half as much as the other arms
    truth, w = rate * (1 - chance / 2) - rate / 2, 1 / chance
    for _ in range(100):
        played = rng.binomial(step, chance, 50)
        counts = [[step] * 50, played, *rng.binomial([played, step - played], [[rate / 2], [rate]])]
        looks = [
            estimate_lift(
                Sums(n, *[a + b] * 2, k * w, a * w, a * w, k * w * w, *[a * w * w] * 2), w, 0, 1
            )
            for n, k, a, b in np.cumsum(counts, axis=1).T
            if k
        ]
        covered += all(look["low"] <= truth <= look["high"] for look in looks)
        clear += looks[-1]["low"] > 0
    assert covered >= 95
    assert step < 4000 or clear > 50


@pytest.mark.parametrize("store", ["sqlite"])
def test_in_a_browser_the_dashboard_shows_the_log_and_keeps_names_as_text(busy, path, browser):
    from playwright.sync_api import expect

    log, asked, errors = cbgym.read_log(path), [], []
    with in_thread(busy, "k") as client, browser.new_page() as page:
        address = f"http://127.0.0.1:{client.port}"

        def local_only(route):
            asked.append(route.request.url)
            route.continue_() if asked[-1].startswith(address) else route.abort()

        page.set_default_timeout(120_000)
        page.route("**/*", local_only)
        page.on("pageerror", errors.append)
        page.goto(f"{address}/dashboard")
        page.get_by_label("The service's key").fill("k")
        page.get_by_role("button").click()
        expect(page.locator("#rounds")).to_have_text(str(len(log)), timeout=120_000)
        page.locator("#rewards .scatterlayer .point").first.wait_for()
        assert float(page.inner_text("#mean")) == pytest.approx(log.rewards.mean(), abs=5e-4)
        assert float(page.inner_text("#lift")) == pytest.approx(lift_in(log), abs=5e-4)
        cells = page.locator("#arms td").all_text_contents()
        counts = dict(zip(log.arms, map(str, np.bincount(log.actions)), strict=True))
        assert dict(zip(cells[::4], cells[2::4], strict=True)) == counts
        assert page.locator("#arms td *").count() == 0
        assert page.title().startswith("Decision service")
    assert all(url.startswith(address) for url in asked)
    assert not errors
