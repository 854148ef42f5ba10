"""Integer arithmetic that gives Python's answer or raises. Numba's own would wrap or round."""

import operator
from typing import Any

from numba.core import compiler, compiler_machinery, ir, typed_passes, types
from numba.extending import intrinsic

from cbgym.engine.jit.overloads import Function, plain

_TOO_LARGE = "an integer is too large for 64 bits; make it a float, as in float(t) * t"


def _with_overflow_check(instruction: str) -> Function:
    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pair = getattr(builder, f"{instruction}_with_overflow")(*values)
        with builder.if_then(builder.extract_value(pair, 1), likely=False):
            context.call_conv.return_user_exc(builder, ValueError, (_TOO_LARGE,))
        return builder.extract_value(pair, 0)

    signature = types.int64(types.int64, types.int64)
    return intrinsic(lambda _, left, right: (signature, build))  # type: ignore[no-any-return]


@plain
def _shift(value: int, bits: int) -> int:
    if value and not (0 <= bits < 64 and value << bits >> bits == value):
        raise ValueError(_TOO_LARGE)
    return value << bits


@plain
def _power(base: int, exponent: int) -> int:
    if exponent < 0 or abs(float(base)) ** exponent >= 2.0**63:
        raise ValueError(
            "a power of two integers is a fraction, or too large for 64 bits; "
            "make its base a float, as in 2.0 ** n or float(t) ** 4"
        )
    return int(base**exponent)


CHECKED: dict[Any, Function] = {
    operator.add: _with_overflow_check("sadd"),
    operator.sub: _with_overflow_check("ssub"),
    operator.mul: _with_overflow_check("smul"),
    operator.lshift: _shift,
    operator.pow: _power,
}


def are_integers(*kinds: Any) -> bool:
    """Whether these are all the type that stands for Python's `int`."""
    return all(types.unliteral(kind) == types.int64 for kind in kinds)


@compiler_machinery.register_pass(mutates_CFG=False, analysis_only=False)
class _CheckIntegers(compiler_machinery.FunctionPass):  # type: ignore[misc]
    _name = "check_integers"

    def __init__(self) -> None:
        super().__init__()

    def run_pass(self, state: Any) -> bool:
        for block in state.func_ir.blocks.values():
            for each in [*block.find_exprs("binop"), *block.find_exprs("inplace_binop")]:
                field = "fn" if each.op == "binop" else "immutable_fn"
                checked = CHECKED.get(getattr(each, field))
                if checked and are_integers(*state.calltypes[each].args):
                    setattr(each, field, checked)
                    each.static_lhs = each.static_rhs = ir.UNDEFINED
        return True


class CheckedCompiler(compiler.CompilerBase):  # type: ignore[misc]
    """Numba's compiler, with the operators in `CHECKED` wherever both sides are integers."""

    def define_pipelines(self) -> list[Any]:
        pipeline = compiler.DefaultPassBuilder.define_nopython_pipeline(self.state)
        pipeline.add_pass_after(_CheckIntegers, typed_passes.NopythonRewrites)
        pipeline.finalize()
        return [pipeline]
