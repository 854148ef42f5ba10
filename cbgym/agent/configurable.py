"""The part of `Agent` that turns declared settings into a policy, and lets them change."""

from typing import Any, ClassVar

import numpy as np

from cbgym.agent.learned import learned, learned_arrays, restore, same_arrays
from cbgym.agent.policy import Policy
from cbgym.agent.settings import Setting, constructor, declared_settings, scaled
from cbgym.base.arguments import unknown
from cbgym.base.seeding import rewinding

# Attributes of `Agent` that a subclass may set in its body, and that are never settings.
_RESERVED = frozenset(["policy", "transform", "n_inputs", "weighted", "sees", "reward_hint"])
_RESERVED |= {"arms", "encoder", "seed"}


class Configurable:
    """Each `name: type = default` in a subclass's body is a constructor argument and an attribute.

    This does not apply to a class that has, or inherits, a constructor of its own.
    """

    policy: Policy
    rng: np.random.Generator
    arguments: dict[str, Any]
    _settings: ClassVar[dict[str, Setting]] = {}
    _base_init: ClassVar[Any] = None  # the constructor that takes `**settings`
    _lock: Any
    _given: dict[str, Any]  # the settings that were given or assigned, unchecked
    _built: dict[str, Any] | None = None  # the attributes that `build_policy` set, once it has run

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if cls._base_init is None:
            cls._base_init, cls._settings = cls.__init__, {}
        elif cls._has_generated_init():
            settings: dict[str, Setting] = {}
            for base in reversed(cls.__mro__[1:]):
                own = vars(base).get("_settings")  # a mixin has none, so read its body
                settings |= declared_settings(base, _RESERVED) if own is None else own
            cls._settings = settings | declared_settings(cls, _RESERVED)
            cls.__init__ = constructor(cls, cls._settings, cls._base_init)  # type: ignore[method-assign]

    @classmethod
    def _has_generated_init(cls) -> bool:
        inits = (vars(base).get("__init__") for base in cls.__mro__[:-1])
        return all(
            init in (None, cls._base_init) or hasattr(init, "is_generated") for init in inits
        )

    def build_policy(self) -> Policy | None:
        """The policy for the current settings, before it has learned anything.

        The constructor calls this, and so does an assignment to a setting. It may set attributes,
        and may replace a setting of None by the value that it works out.
        """
        return None

    def _chosen_settings(self) -> dict[str, Any]:
        return {name: getattr(type(self), name) for name in self._settings} | self._given

    def _configure(self, given: dict[str, Any]) -> None:
        for name in given:
            if name not in self._settings:
                raise TypeError(
                    *unknown(f"{type(self).__name__} setting", name, self._settings).args
                )
        attributes = vars(self)
        for name in self._built or ():
            attributes.pop(name, None)
        attributes.update(_built=None, _given=given)
        for name, value in self._chosen_settings().items():
            # A default of None stays, whatever the annotation says.
            unset = value is None and getattr(type(self), name) is None
            clean = None if unset else self._settings[name].check(name, value)
            attributes[name] = scaled(value) if isinstance(value, scaled) else clean
        before = set(attributes)
        if (policy := self.build_policy()) is not None:
            self.policy = policy
        attributes["_built"] = {name: attributes[name] for name in attributes.keys() - before}

    def _change_settings(self, changes: dict[str, Any]) -> None:
        """Build the policy again, and keep what was learned. If that fails, nothing changes."""
        chosen = self._chosen_settings()
        changes = {k: v for k, v in changes.items() if k in chosen and not _same(v, chosen[k])}
        if not changes:
            return
        attributes, built = dict(vars(self)), self._built or {}
        try:
            if "policy" not in built:  # the class's own code reads its settings
                self._configure(self._given | changes)
            elif self.policy is built["policy"]:
                self._rebuild(changes)
            else:
                raise ValueError(f"{', '.join(changes)} cannot change: the policy was replaced")
        except BaseException:
            for name in vars(self).keys() - attributes.keys():
                del vars(self)[name]
            vars(self).update(attributes)
            raise
        if self._has_generated_init():
            self.arguments = self.arguments | changes

    def _rebuild(self, changes: dict[str, Any]) -> None:
        known, starts = learned_arrays(self), []
        for given in (self._given, self._given | changes):
            with rewinding(self.rng):
                self._configure(given)
            starts.append(learned_arrays(self))
        if same_arrays(known, starts[0]):
            return
        # A number, such as a bonus, may change if the starting arrays do not depend on it.
        numbers = all(type(getattr(self, k)) in (float, int, scaled, type(None)) for k in changes)
        if not (numbers and same_arrays(*starts)):
            raise ValueError(
                f"{', '.join(changes)} cannot change now, because what {type(self).__name__} has "
                "learned depends on it; build a new agent"
            )
        restore(self, known)

    def __setattr__(self, name: str, value: Any) -> None:
        cls = type(self)
        if name in cls._settings and self._built is not None:
            with self._lock:
                self._change_settings({name: value})
        elif isinstance(getattr(cls, name, None), learned) and cls.__module__.startswith("cbgym."):
            raise AttributeError(f"{name} is learned from the rewards, and cannot be assigned")
        else:
            super().__setattr__(name, value)


def _same(a: Any, b: Any) -> bool:
    return a is b or (type(a) is type(b) and isinstance(a, int | float | str | tuple) and a == b)
