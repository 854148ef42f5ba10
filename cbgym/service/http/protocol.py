"""The JSON bodies, which are Personalizer's where it has one. No field is ever ignored."""

import reprlib
from collections.abc import Collection
from typing import Any, NamedTuple

import orjson

from cbgym.bandit.catalogue import refuse_repeats
from cbgym.service.joining import Answer
from cbgym.service.requests import (
    Context,
    Request,
    Slot,
    as_dict,
    check_slots,
    checked_context,
    checked_id,
)

_RANK = {"actions", "contextFeatures", "excludedActions", "eventId", "deferActivation"}
_SLOT = {"id", "features", "excludedActions", "baselineAction"}
_ACTION = {"id", "features"}
_HINTS = {
    "context": 'must be spelled "contextFeatures"',
    "slots": "belongs to the route /multislot/rank",
    "reward": 'must be spelled "value"; several slots have the route /multislot/events/...',
}


class Rank(NamedTuple):
    request: Request
    excluded: list[str]  # the listed actions that stay in the ranking, at 0


def read_rank(body: bytes, has_slots: bool) -> Rank:
    message = _read(body, _RANK | {"slots"} if has_slots else _RANK)
    arms, offered, excluded = None, None, []
    unwanted = _excluded(message) if "excludedActions" in message else ()
    if message.get("actions") is not None:
        if not (arms := _actions(message)):
            raise ValueError("actions is empty; leave it out to choose among the registered arms")
        if unwanted:
            excluded = [id for id in dict(arms) if id in unwanted]
            if not (arms := [arm for arm in arms if arm[0] not in unwanted]):
                raise ValueError("excludedActions leaves no action to choose")
        if len(offered := dict(arms)) < len(arms):
            refuse_repeats([id for id, _ in arms], "offered")
    context = checked_context(message.get("contextFeatures"))
    if has_slots:
        slots = _slots(message, context, unwanted)
    else:
        slots = [Slot("", context, arms[0][0]) if arms else Slot("", context, None, unwanted)]
    id = None if message.get("eventId") in (None, "") else checked_id(message["eventId"])
    deferred = "deferActivation" in message and _field(message, "deferActivation", bool)
    return Rank(Request(id, offered, slots, deferred), excluded)


def write_ranking(rank: Rank, answer: Answer) -> bytes:
    first = answer.rows[0]
    if first.slot:
        slots = [{"id": row.slot, "rewardActionId": row.arm} for row in answer.rows]
        return orjson.dumps({"slots": slots, "eventId": first.id})
    ranking = [{"id": arm, "probability": share} for arm, share in answer.ranking()]
    if rank.excluded:
        ranking += [{"id": arm, "probability": 0.0} for arm in rank.excluded]
    return orjson.dumps({"ranking": ranking, "eventId": first.id, "rewardActionId": first.arm})


def read_rewards(body: bytes, has_slots: bool) -> list[tuple[str, Any]]:
    if not has_slots:
        return [("", _value(_read(body, {"value"})))]
    parts = _objects(_read(body, {"reward"}), "reward", {"slotId", "value"})
    check_slots(slots := [part.get("slotId", "") for part in parts])
    return list(zip(slots, map(_value, parts), strict=True))


def read_activation(body: bytes) -> None:
    if body.strip():
        _read(body, set())


def read_catalogue(body: bytes) -> dict[str, Any]:
    if (message := _read(body, {"actions"})).get("actions") is None:
        raise ValueError('the body must list the "actions"')
    if len(features := dict(arms := _actions(message))) < len(arms):
        raise ValueError("two of the actions have the same id")
    return features


def read_forget(body: bytes) -> dict[str, Any]:
    kinds = {"where": dict, "events": list, "relearn": bool}
    message = _read(body, set(kinds))
    return {name: _field(message, name, kind) for name, kind in kinds.items()}


def _actions(message: dict[str, Any]) -> list[tuple[str, dict[str, Any]]]:
    arms = []
    for action in _field(message, "actions", list):
        if type(action) is not dict or type(id := action.get("id")) is not str:
            raise ValueError('each of the actions must be an object with a text "id"')
        features = action.get("features")
        if len(action) > (1 if features is None else 2):
            _refuse_unknown(action, _ACTION, "an action")
        if type(features) is list and len(features) == 1 and type(features[0]) is dict:
            arms.append((id, features[0]))
        else:
            arms.append((id, as_dict(features) if features is not None else {}))
    return arms


def _slots(message: dict[str, Any], context: Context, unwanted: Collection[str]) -> list[Slot]:
    """A slot's own features join the context under the name `slot`."""
    listed, slots = _objects(message, "slots", _SLOT), []
    check_slots([slot.get("id", "") for slot in listed])
    for slot in listed:
        own = as_dict(slot.get("features"))
        seen = checked_context([context.features, {"slot": own}]) if own else context
        baseline = checked_id(slot.get("baselineAction"), "a slot's baselineAction")
        if baseline in (excluded := {*unwanted, *_excluded(slot)}):
            raise ValueError(f"the baselineAction {baseline!r} is excluded")
        slots.append(Slot(slot["id"], seen, baseline, excluded))
    if len({slot.baseline for slot in slots}) < len(slots):
        raise ValueError("two slots have the same baselineAction")
    return slots


def _excluded(message: dict[str, Any]) -> set[str]:
    listed = _field(message, "excludedActions", list)
    return {checked_id(id, "each of the excludedActions") for id in listed}


def _value(message: dict[str, Any]) -> float:
    if type(value := message.get("value")) not in (int, float):
        raise ValueError(f'"value" must be a number, got {reprlib.repr(value)}')
    return float(value)  # type: ignore[arg-type]


def _read(body: bytes, known: set[str]) -> dict[str, Any]:
    try:
        message = orjson.loads(body)
    except orjson.JSONDecodeError as error:
        raise ValueError(f"the body is not JSON: {error}") from None
    if not isinstance(message, dict):
        raise ValueError("the body must be a JSON object")
    if not message.keys() <= known:
        _refuse_unknown(message, known, "the body")
    return message


def _objects(message: dict[str, Any], name: str, known: set[str]) -> list[dict[str, Any]]:
    parts: list[Any] = _field(message, name, list)
    for part in parts:
        if type(part) is not dict:
            raise ValueError(f"{name} must be a list of objects, got {reprlib.repr(part)}")
        _refuse_unknown(part, known, f"each of the {name}")
    return parts


def _refuse_unknown(message: dict[str, Any], known: set[str], what: str) -> None:
    """Refuse an unknown field unless it is null, since ignoring it could give a wrong result."""
    spellings = {name.lower(): f'must be spelled "{name}"' for name in known}
    for key, value in message.items():
        if key not in known and value is not None:
            hint = (_HINTS | spellings).get(key.lower().replace("_", ""))
            hint = hint or f"is not a field here; {what} takes {sorted(known) or 'none'}"
            raise ValueError(f"{reprlib.repr(key)} {hint}")


def _field(message: dict[str, Any], name: str, kind: type) -> Any:
    """A field's value, which is empty or false where it is null or missing."""
    value = message.get(name)
    if value is not None and type(value) is not kind:
        described = {list: "a list", dict: "an object", bool: "true or false"}[kind]
        raise ValueError(f"{name} must be {described}, got {reprlib.repr(value)}")
    return value or kind()
