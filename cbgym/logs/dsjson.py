"""The Decision Service's log format and Vowpal Wabbit's plain JSON: an object on each line."""

import json
import math
import re
from collections.abc import Iterable
from itertools import zip_longest
from typing import Any

from cbgym.features.named import flatten
from cbgym.logs.arms import MAX_ARMS
from cbgym.logs.columns import POSITION
from cbgym.logs.errors import CUT_OFF, LogError
from cbgym.logs.sparse import LoggedSlot, Offer, SparseLog
from cbgym.logs.vw import clamped
from cbgym.logs.writing import WRITER


def parse(lines: Iterable[str]) -> SparseLog:
    """The rounds in these lines."""
    rounds = SparseLog()
    last: tuple[Any, int] = (None, 0)  # most rounds offer the arms of the round before
    for number, text in enumerate(lines, 1):
        try:
            if (event := _decision(text, number, rounds)) is None:
                continue
            rounds.has_exact_names |= event.get("Writer") == WRITER
            if "_slots" in event["c"]:
                _add_list(rounds, number, event)
                continue
            if "_multi" not in event["c"] and "a" not in event:  # plain --cb, with numbered arms
                chosen = _chosen(event, MAX_ARMS)
                rounds.add(number, flatten(event["c"]), 0, chosen, *_outcome(event))
                continue
            actions = event["c"].get("_multi") or [{}] * len(_list(event, "a"))
            is_ours = _written_by_cbgym(event)
            context = event["c"]["U"] if is_ours else event["c"]
            position = _position(context) if is_ours else 0
            if actions != last[0]:
                last = actions, rounds.menu(_offers(actions, is_ours))
            chosen, outcome = _chosen(event, len(actions)), _outcome(event)
            rounds.add(number, flatten(context), last[1], chosen, *outcome, position)
        except ValueError as error:
            raise LogError(f"line {number}: {error}") from None
    return rounds


def _decision(text: str, number: int, rounds: SparseLog) -> dict[str, Any] | None:
    """The line's decision, or None if it holds none to learn from."""
    if not (line := text.strip()):
        return None
    if line[0] == "[":
        rounds.skipped["checkpoint lines"] += 1
        return None
    try:
        event = json.loads(line)
    except (ValueError, RecursionError) as error:
        is_cut = number > 1 and line[0] == "{" and not text.endswith("\n")  # as in a live log
        if not is_cut or isinstance(error, RecursionError):
            raise LogError(f"it is not JSON, or is cut short ({error})") from None
        rounds.skipped[CUT_OFF] += 1
        return None
    if isinstance(event, dict) and "_label_cost" not in event and "RewardValue" not in event:
        event = _from_plain(event)
    if isinstance(event, dict) and "RewardValue" in event and "c" not in event:
        reason = "rewards that found no decision"
    elif not isinstance(event, dict) or not isinstance(event.get("c"), dict):
        raise LogError('it is not a dsjson decision, which has its context in an object "c"')
    elif event.get("_skipLearn") is True:
        reason = "decisions marked _skipLearn"
    elif "_slots" in event["c"]:
        return event
    elif "_label_cost" not in event:
        reason = "decisions with no _label_cost"
    elif event.get("_original_label_cost", event["_label_cost"]) == event["_label_cost"]:
        return event
    elif event["_label_cost"] and event.get("_labelIndex") == 0:  # the first is the baseline
        rounds.skipped["values of _original_label_cost that differ from _label_cost"] += 1
        return event
    else:
        raise LogError(
            "_original_label_cost differs from _label_cost, so this log is from Personalizer's "
            "Apprentice mode. Users saw the baseline action, whatever was ranked, so it cannot "
            "show what any other policy would earn"
        )
    rounds.skipped[reason] += 1
    return None


def _written_by_cbgym(event: dict[str, Any]) -> bool:
    return event.get("Writer") == WRITER and isinstance(event["c"].get("U"), dict)


def _add_list(rounds: SparseLog, number: int, event: dict[str, Any]) -> None:
    """A multi-slot decision. Its `_outcomes` line up with its `_slots`, and count arms from 0."""
    is_ours = _written_by_cbgym(event)
    actions, slots = event["c"].get("_multi"), _list(event["c"], "_slots")
    offers, outcomes = _offers(actions, is_ours), _list(event, "_outcomes")
    if "_label_cost" in event or any("_slot_id" in action for action in actions):
        raise LogError("it is a slate, with one cost for all slots; a list needs one for each slot")
    if not all(isinstance(each, dict) for each in slots + outcomes) or len(outcomes) > len(slots):
        raise LogError('"_slots" and "_outcomes" must be lists with an object for each slot')
    logged = [_slot(slot, outcome or {}, is_ours) for slot, outcome in zip_longest(slots, outcomes)]
    shared = flatten(event["c"]["U"] if is_ours else event["c"])
    rounds.add_list(number, shared, offers, logged, _count(event))


def _slot(slot: dict[str, Any], outcome: dict[str, Any], is_ours: bool) -> LoggedSlot | None:
    if "_label_cost" not in outcome:
        return None
    arm, probability = (
        next(iter(value), None) if isinstance(value, list) else value
        for value in (outcome.get("_a"), outcome.get("_p"))
    )
    allowed = _list(slot, "_inc")
    if type(arm) is not int or any(type(place) is not int for place in allowed):
        raise LogError('"_a" and "_inc" must hold the places of actions, as whole numbers')
    cost, features = _number(outcome["_label_cost"], "_label_cost"), slot
    if is_ours:
        features = slot.get("S", {})
    return LoggedSlot(arm, cost, clamped(_number(probability, "_p")), allowed, flatten(features))


def _from_plain(event: dict[str, Any]) -> dict[str, Any]:
    """A line of plain `--json`, whose features lie beside its label, as a dsjson decision."""
    label = {key.removeprefix("_label_"): event[key] for key in event if key.startswith("_label_")}
    if isinstance(event.get("_label"), dict):
        label = event["_label"]
    if "Cost" not in label:
        return event if isinstance(event.get("c"), dict) else {"c": event}
    place = "_labelIndex" if "_labelIndex" in event else "_label_Action"
    return {
        "_label_cost": label["Cost"],
        "_label_probability": label.get("Probability"),
        place: event.get("_labelIndex", label.get("Action")),
        "c": event,
    }


def _position(context: dict[str, Any]) -> int:
    """The position from 0, taken out of a context that `Log.save` wrote."""
    text = context.get(POSITION)
    is_slot = isinstance(text, str) and re.fullmatch(r"[1-9][0-9]{0,5}", text)
    return int(context.pop(POSITION)) - 1 if is_slot else 0


def _offers(actions: Any, is_ours: bool) -> list[Offer]:
    if not isinstance(actions, list) or not all(isinstance(action, dict) for action in actions):
        raise LogError('"_multi" must be a list of objects')
    offers: list[Offer] = []
    for action in actions:
        name, features = _name(action), flatten(action.get("A") if is_ours else action)
        offers.append((name, tuple(f for f in features if not is_ours or f[0] != f"id={name}")))
    return offers


def _name(action: dict[str, Any]) -> str | None:
    """An action's `_tag`, or else its `id`, which may lie in a namespace."""
    spaces = [action, *(value for value in action.values() if isinstance(value, dict))]
    names = [action.get("_tag"), *(space.get("id") for space in spaces)]
    return next((str(n) for n in names if type(n) in (str, int) and str(n).strip()), None)


def _chosen(event: dict[str, Any], n_actions: int) -> int:
    index, action = event.get("_labelIndex"), event.get("_label_Action")
    if index is None:
        first = action if action is not None else next(iter(_list(event, "a")), None)
        index = _number(first, "_label_Action") - 1
    elif action is not None and action != _number(index, "_labelIndex") + 1:
        raise LogError(
            f"_label_Action is {action!r}, and should be one more than _labelIndex, {index}"
        )
    if type(index) is bool or index not in range(n_actions):
        raise LogError(f"the label points at place {index!r}, from 0, among {n_actions} actions")
    return int(index)


def _outcome(event: dict[str, Any]) -> tuple[float, float, float]:
    """The cost, the propensity, and how many rounds this one stands for."""
    given = event.get("_label_probability", next(iter(_list(event, "p")), None))
    probability = math.nan if given is None else _number(given, "_label_probability")
    return _number(event["_label_cost"], "_label_cost"), clamped(probability), _count(event)


def _count(event: dict[str, Any]) -> float:
    dropped = _number(event.get("pdrop", 0), "pdrop")
    if not 0 <= dropped < 1:
        raise LogError(f"pdrop is {dropped}, and must be at least 0 and below 1")
    return 1 / (1 - dropped)


def _list(event: dict[str, Any], key: str) -> list[Any]:
    if not isinstance(value := event.get(key, []), list):
        raise LogError(f'"{key}" must be a list')
    return value


def _number(value: Any, name: str) -> float:
    if type(value) not in (float, int) or not abs(value) < 1e38:
        raise LogError(f"{name[:60]} is {repr(value)[:60]}, where a finite number is needed")
    return float(value)
