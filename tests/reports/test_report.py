"""The report and the notebook view, in headless Chromium with no network."""

import pytest

import cbgym

MARKUP = '</title></td><script>window.ran=1</script><img src=x onerror="window.ran=1">{{7*7}}'


@pytest.fixture
def show(browser, tmp_path):
    """Opens a report, and checks that it is whole, alone and free of errors."""
    page, requests, messages = browser.new_page(offline=True), [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: messages.append(message.text))

    def open_page(results, notebook=False):
        path = tmp_path / "report.html"
        if notebook:
            path.write_text(f"<meta charset='utf-8'>{results._repr_html_()}", "utf-8")
        else:
            results.report(path)
        page.goto(path.as_uri())
        assert [url for url in requests if not url.startswith("data:")] == [path.as_uri()]
        assert not messages
        assert page.evaluate("[...document.images].every(i => i.naturalWidth > 0 && i.alt)")
        assert page.evaluate("!window.ran && !document.scripts.length")
        return page

    yield open_page
    page.close()


def rows(table):
    found = table.locator("tbody tr").all()
    return [[text.strip() for text in row.locator("th, td").all_inner_texts()] for row in found]


def test_a_runs_report_ranks_compares_and_plots(show, made_up):
    page = show(made_up({"slow": [1100, 1201, 1302], "fast": [10, 20, 30], "near": [11, 40, 15]}))
    assert page.title() == "Made-up-v0, 100 rounds"
    fast, near, slow = rows(page.locator("table").first)
    assert fast == ["fast", "20.0", "-4.8 to 44.8", "0.5000", "60.0%", "3", "", ""]
    assert (near[6], near[7].split()[0]) == ("2.0", "unclear")
    assert (slow[6], slow[7].split()[0]) == ("1,181.0", "yes")
    assert page.locator("figure").count() == 6
    assert f"cbgym {cbgym.__version__}" in page.inner_text("body")
    page.set_viewport_size({"width": 375, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 375


@pytest.fixture
def study(made_up):
    finals = {"uniform": [100, 100], MARKUP: [20, 30], "中文:k=1": [50, 50], "中文:k=2": [0, 0]}
    failures = {f"bad {MARKUP}": f"Traceback\n  deep down\nValueError: {MARKUP}"}
    results = made_up(finals, MARKUP, settings={"kind": MARKUP}, failures=failures)
    return cbgym.StudyResults(MARKUP, {MARKUP: results})


def test_a_studys_report_scores_and_keeps_labels_as_text(show, study):
    page = show(study)
    assert page.title() == page.inner_text("h1") == MARKUP
    assert [MARKUP, "0.75"] in rows(page.locator("table.scores"))
    assert page.get_by_alt_text("Final regret against k.").count() == 1
    page.click("nav a")
    assert page.inner_text(":target h2") == MARKUP
    assert not page.get_by_text("deep down").is_visible()
    page.click(".failure summary")
    assert page.get_by_text("deep down").is_visible()


def test_a_notebook_shows_a_study(show, study):
    assert [MARKUP, "0.75"] in rows(show(study, notebook=True).locator("table"))


def test_a_notebook_shows_a_study_with_no_scores(show, made_up):
    page = show(cbgym.StudyResults("", {MARKUP: made_up({MARKUP: [1, 2]})}), notebook=True)
    assert rows(page.locator("table"))[0][:3] == [MARKUP, MARKUP, "1.5"]


def test_a_notebook_shows_a_run(show, study):
    page = show(study[MARKUP], notebook=True)
    assert rows(page.locator("table"))[1][:2] == [MARKUP, "25.0"]
    assert page.locator("img").count() == 1


def test_one_seed_with_no_regret_still_reports(show, made_up):
    assert "nan" not in show(made_up({"oracle": [0]})).inner_text("body").lower()


def test_only_force_replaces_a_file(made_up, tmp_path):
    (tmp_path / "mine.html").write_text("mine")
    with pytest.raises(FileExistsError):
        made_up({"a": [1]}).report(tmp_path / "mine.html")
    assert (tmp_path / "mine.html").read_text() == "mine"
