"""The assignments. `check_assignments.py` and `mutate_solutions.py` are the long forms."""

import dataclasses

import mutate_solutions
import nbformat
import pytest

from cbgym.classroom import Formula, find_assignment, grade
from cbgym.classroom.assignment import BUILT_IN
from cbgym.classroom.materials import write_materials

WORK = mutate_solutions.WORK
TYPICAL = ("no bonus", "a wrong sign", "ignores the context", "plays the lowest score")
TYPICAL += ("act never explores", "a global stream", "underflow", "clips")
TYPICAL += ("no draws", "act ignores the bonus")


def complaints(grade):
    return [mark.message for mark in grade.marks if not mark.passed]


@pytest.mark.parametrize("name", BUILT_IN)
def test_right_solutions_pass_in_both_styles_and_with_stray_printing(name, graded):
    checks = find_assignment(name).checks
    assert mutate_solutions.first_failure(checks, WORK["solution"](name), 101) is None
    assert complaints(graded(WORK["chatty"](name), name=name, seed=102)) == []


@pytest.mark.parametrize("name", BUILT_IN)
def test_the_notebook_is_valid_and_both_starters_earn_nothing(name, tmp_path):
    handout, starter, notebook = write_materials(find_assignment(name), tmp_path, built_in=True)
    nbformat.validate(nbformat.read(notebook, as_version=4))
    for part in find_assignment(name).parts:
        assert f"`{part}" in handout.read_text()
    for file in (starter, notebook):
        marks = grade(name, file).marks
        assert all(not mark.passed and "not written yet" in mark.message for mark in marks)


@pytest.mark.parametrize(
    ("name", "mistake"),
    [(name, each) for name in BUILT_IN for each in WORK["MISTAKES"][name] if each in TYPICAL],
)
def test_a_typical_mistake_is_named(name, mistake):
    source, told = WORK["mistaken"](name)[mistake]
    checks = find_assignment(name).checks
    assert any(told in (mutate_solutions.first_failure([c], source, 0) or "") for c in checks)


@pytest.mark.parametrize("name", BUILT_IN)
def test_answers_pasted_from_the_feedback_pass_no_check_under_another_seed(name):
    short = [
        dataclasses.replace(check, rounds=20) if isinstance(check, Formula) else check
        for check in find_assignment(name).checks
        if check.part != "ExploreThenCommit"  # 20 rounds of it are the same under every seed
    ]
    assignment = dataclasses.replace(find_assignment(name), checks=short)
    assert mutate_solutions.passes_by_pasting(assignment, WORK["solution"](name), 48151) == []


@pytest.mark.parametrize("name", ["ucb", "linucb", "doubly-robust"])
def test_small_wrong_changes_lose_marks(name):
    wrong, total, harmless = mutate_solutions.missed(name, "arrays", every=12)
    assert (wrong, total > 4 * harmless) == ([], True)


def test_the_failure_with_a_known_cause_comes_first_and_regret_does_not_guess(graded):
    source = WORK["solution"]("ucb").replace("/ n + bonus", "/ n - bonus")
    checks = find_assignment("ucb").checks
    grade = graded(source, dataclasses.replace(checks[-1], title="is early"), *checks[-3:])
    assert "wrong sign" in grade.first_problem.message
    assert grade.first_problem.label == "UCB scales the bonus by alpha"
    assert grade.marks[-1].message.endswith("Fix the failed checks above first.")


@pytest.mark.parametrize("name", BUILT_IN)
def test_the_experiment_draws_its_plot_with_a_right_solution(name, monkeypatch):
    import matplotlib.pyplot as plt

    import cbgym

    run, drawn = cbgym.run, []
    short = {"rounds": 30, "seeds": 2}
    monkeypatch.setattr(cbgym, "run", lambda *args, **kwargs: run(*args, **kwargs | short))
    monkeypatch.setattr(plt, "show", lambda: drawn.extend(plt.gcf().axes))
    exec(f"{WORK['solution'](name)}\n{find_assignment(name).experiment}", {"__name__": "work"})
    plt.close("all")
    assert drawn
    assert all(len(ax.lines) >= 2 for ax in drawn)


def test_the_teachers_seed_alone_fixes_the_instances(graded):
    check = dataclasses.replace(find_assignment("ucb").checks[-1], rounds=100, runs=1)
    first, again, other = (graded(WORK["solution"]("ucb"), check, seed=s).marks for s in (1, 1, 2))
    assert first == again != other
