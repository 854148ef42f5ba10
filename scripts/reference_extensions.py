"""Griffe extensions for the API reference. `mkdocs.yml` loads them."""

import inspect
import re
from typing import Any

import griffe

import cbgym.agents


class FenceExamples(griffe.Extension):
    """Shows a docstring's `>>>` example as code, not as a Markdown quotation."""

    def on_instance(self, *, obj: griffe.Object, **_: Any) -> None:
        if obj.docstring:
            example = re.compile(r"^>>> .*(?:\n.+)*", re.MULTILINE)
            obj.docstring.value = example.sub("```pycon\n\\g<0>\n```", obj.docstring.value)


class DeclaredSettings(griffe.Extension):
    """Shows the constructor that an agent gets from the settings in its class body."""

    def on_class_members(self, *, cls: griffe.Class, **_: Any) -> None:
        if not cls.path.startswith("agents.") or cls.name not in dir(cbgym.agents):
            return
        init = getattr(cbgym.agents, cls.name).__init__
        if hasattr(init, "is_generated"):
            parameters = [
                griffe.Parameter(
                    each.name,
                    kind=griffe.ParameterKind[each.kind.name.lower()],
                    default=None if each.default is each.empty else repr(each.default),
                )
                for each in inspect.signature(init).parameters.values()
            ]
            function = griffe.Function("__init__", parameters=griffe.Parameters(*parameters))
            cls.set_member("__init__", function)
