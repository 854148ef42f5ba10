"""Numba's compiler, without the work that a state's code does not need.

Numba optimises every function and makes machine code for it, at every level of calls. Here all
functions are inlined into the one that Python calls, so that is done once, in half the time.
"""

import functools
from collections.abc import Callable
from types import CodeType
from typing import Any

from llvmlite.binding import Linkage
from numba.core import compiler, compiler_machinery, typed_passes, untyped_passes
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target
from numba.core.targetconfig import ConfigStack

# No fastmath: `act` and the runner's loop must round alike, and NaN checks must stay.
OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}


@functools.cache
@global_compiler_lock  # type: ignore[untyped-decorator]
def compile_inlined(function: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
    """Compile a function that only other compiled code calls. A user's has its indices checked."""
    flags = compiler.Flags()
    is_compact = hasattr(function, "is_compact")
    flags.nrt, flags.error_model, flags.forceinline = False, "numpy", not is_compact
    flags.boundscheck = not function.__module__.startswith("cbgym.")
    flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = True
    typing, target = cpu_target.typing_context, cpu_target.target_context
    library = _InlinedLibrary(target.codegen(), function.__qualname__)
    library.attributes = ("noinline", "optsize") if is_compact else ()
    with ConfigStack().enter(flags.copy()):
        return compiler.compile_extra(
            typing, target, function, arguments, None, flags, {}, library, _InlinedCompiler
        )


class _EntryLibrary(JITCodeLibrary):  # type: ignore[misc]
    """Optimised in one pass. Numba's two earlier ones are for removing reference counts."""

    attributes: tuple[str, ...] = ()  # LLVM's, for each function that is not marked for inlining

    def add_ir_module(self, module: Any) -> None:
        for function in module.functions:
            if not function.is_declaration and "alwaysinline" not in function.attributes:
                function.attributes.update(self.attributes)
        super().add_ir_module(module)

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        passes, builder = self._codegen._module_pass_manager()
        passes.run(self._final_module, builder)


class _QuickLibrary(_EntryLibrary):
    """Not optimised. It is for code that spends its time in calls to Python."""

    attributes = ("noinline", "optnone")

    def _optimize_final_module(self) -> None:
        pass


class _InlinedLibrary(_EntryLibrary):
    """Never optimised, and joined to what it calls only where machine code is made."""

    def finalize(self) -> None:
        self._finalized = True

    def _get_module_for_linking(self) -> Any:
        module, others = self._final_module.clone(), []
        for library in self._called():
            if isinstance(library, _InlinedLibrary):
                module.link_in(library._final_module, preserve=True)
            else:
                others.append(library)
        for library in others:
            module.link_in(library._get_module_for_linking(), preserve=True)
        for function in module.functions:
            if not function.is_declaration and function.linkage == Linkage.external:
                function.linkage = Linkage.linkonce_odr  # so that it is dropped once inlined
        return module

    def _called(self) -> dict[Any, None]:
        """The libraries that it needs, directly or not, in a fixed order."""
        found = dict.fromkeys(self._linking_libraries)
        for library in self._linking_libraries:
            found |= library._called() if isinstance(library, _InlinedLibrary) else {}
        return found


class EntryCompiler(compiler.CompilerBase):  # type: ignore[misc]
    """For a function that Python calls."""

    def define_pipelines(self) -> list[Any]:
        state = self.state
        if state.library is None:
            # References are counted only where a state is packed, once for each agent.
            library = _QuickLibrary if state.flags.nrt else _EntryLibrary
            state.library = library(state.targetctx.codegen(), state.func_id.func_qualname)
            state.library.enable_object_caching()
        needless = [typed_passes.NopythonRewrites]  # they join expressions that create arrays
        if not any(isinstance(each, CodeType) for each in state.func_id.code.co_consts):
            needless.append(untyped_passes.InlineClosureLikes)
        pipeline = compiler.DefaultPassBuilder.define_nopython_pipeline(state)
        pipeline.passes = [
            (self.replaced(step), description)
            for step, description in pipeline.passes
            if step not in needless
        ]
        pipeline.finalize()
        return [pipeline]

    def replaced(self, step: Any) -> Any:
        return step


class _InlinedCompiler(EntryCompiler):
    def replaced(self, step: Any) -> Any:
        return _InferenceWithViews if step is typed_passes.NopythonTypeInference else step


@compiler_machinery.register_pass(mutates_CFG=True, analysis_only=False)
class _InferenceWithViews(typed_passes.NopythonTypeInference):  # type: ignore[misc]
    """Lets a method return one of its state's arrays, or a slice of it.

    Numba refuses that without reference counting, in case the array is freed. A state's arrays
    live as long as the state, and compiled methods cannot create others.
    """

    _name = "type_inference_with_views"

    def run_pass(self, state: Any) -> Any:
        target = state.targetctx
        state.targetctx = target.subtarget(enable_nrt=True)
        try:
            return super().run_pass(state)
        finally:
            state.targetctx = target
