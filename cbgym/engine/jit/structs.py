"""An object's attributes in compiled code: their types, and moving them in and out.

An attribute starts with the type of its value. When a method stores something wider in it, such as
a float in place of 0 or an array in place of None, typing stops with `WiderType`, and starts again.
"""

from typing import Any

import numpy as np
from numba.core import cgutils, types
from numba.core.datamodel import models
from numba.cpython.listobj import ListInstance
from numba.experimental import structref
from numba.experimental.jitclass.base import imp_dtor
from numba.extending import NativeValue, box, intrinsic, register_model, unbox
from numba.np.numpy_support import from_dtype

from cbgym.engine.jit.overloads import Function, by_type, dtype_of


def field_name(attribute: str) -> str:
    """Numba's structs cannot have a field whose name starts with an underscore."""
    return f"private{attribute}" if attribute.startswith("_") else attribute


@structref.register
class Struct(types.StructRef):  # type: ignore[misc]
    """An object of a user's class. `owner` names that class, and the code compiled for it.

    The first field says which Python object the struct came from. The others are its attributes.
    """

    def __init__(self, owner: str, attributes: dict[str, Any]) -> None:
        self.attributes = dict(sorted(attributes.items()))
        fields = [(field_name(name), kind) for name, kind in self.attributes.items()]
        super().__init__([("object_number", types.int64), *fields])
        self.owner, self.name = owner, f"{owner}{self._fields}"


class Deque(types.List):  # type: ignore[misc]
    """A `collections.deque`, as a list that knows its greatest length."""

    def __init__(self, dtype: Any, maxlen: int | None) -> None:
        super().__init__(dtype)
        self.maxlen, self.name = maxlen, f"deque({dtype}, {maxlen})"

    @property
    def key(self) -> Any:
        return self.dtype, self.maxlen

    def __unliteral__(self) -> Any:
        return self


register_model(Deque)(models.ListModel)
UNKNOWN = types.undefined
"""The type of an empty list's items."""


class WiderType(Exception):
    """A method stores a value of type `kind` in an attribute that cannot yet hold it."""

    def __init__(self, owner: str, name: str, kind: Any) -> None:
        self.owner, self.name, self.kind = owner, name, kind


def widen(old: Any, new: Any) -> Any:
    """The type that holds values of both, or None if there is none."""
    old, new = types.unliteral(old), types.unliteral(new)
    if old == new or UNKNOWN in (old, new):
        return new if old == UNKNOWN else old
    if any(isinstance(kind, types.Optional | types.NoneType) for kind in (old, new)):
        inner = widen(*(UNKNOWN if k == types.none else getattr(k, "type", k) for k in (old, new)))
        return inner and types.Optional(inner)
    if all(isinstance(kind, types.Number | types.Boolean) for kind in (old, new)):
        return from_dtype(dtype_of(old, new))
    if isinstance(old, types.Array) and isinstance(new, types.Array) and old.ndim == new.ndim:
        layout, readonly = old.layout if old.layout == new.layout else "A", not old.mutable
        return types.Array(from_dtype(dtype_of(old, new)), old.ndim, layout, readonly)
    if isinstance(old, types.List) and isinstance(new, types.List):
        item = widen(old.dtype, new.dtype)
        return item and _list_like(old, item)
    if isinstance(old, types.BaseTuple) and isinstance(new, types.BaseTuple):
        items = list(map(widen, old, new))
        return types.Tuple(items) if len(old) == len(new) and None not in items else None
    return None


def _list_like(kind: Any, item: Any) -> Any:
    return Deque(item, kind.maxlen) if isinstance(kind, Deque) else types.List(item)


def settled(kind: Any, settle: Function) -> Any:
    """A type for Numba, with `settle` applied inside it. A list of unknown items holds None."""
    if isinstance(kind, types.List):
        return _list_like(kind, settle(kind.dtype))
    if isinstance(kind, types.Optional):
        return types.Optional(settle(kind.type))
    return types.none if kind == UNKNOWN else kind


def _unsettled(kind: Any) -> Any:
    if isinstance(kind, types.List):
        return _list_like(kind, UNKNOWN if kind.dtype == types.none else _unsettled(kind.dtype))
    return kind


@by_type
def stored(owner: Any, name: Any, levels: Any, in_place: Any, value: Any) -> Function | None:
    """`value`, about to be stored in `owner.name`, below this many levels of indexing.

    With `in_place`, as for `+=`, an array keeps its type.
    """
    if not isinstance(name, types.Literal):
        return None
    if not isinstance(owner, Struct):
        return lambda owner, name, levels, in_place, value: value
    field = _unsettled(owner.attributes.get(name.literal_value, types.none))
    target, wanted = field, value
    for _ in range(levels.literal_value):
        target = getattr(target, "type", target)
        if isinstance(target, types.List):
            target, wanted = target.dtype, types.List(wanted)
        else:  # an array, which converts what it is given
            target = None
    target = getattr(target, "type", target)
    if target is None or (in_place.literal_value and isinstance(target, types.Array)):
        return lambda owner, name, levels, in_place, value: value
    if widen(field, wanted) != field:
        raise WiderType(owner.owner, name.literal_value, wanted)
    if isinstance(value, types.Array) and value.dtype != target.dtype:
        element = dtype_of(target)
        return lambda owner, name, levels, in_place, value: value.astype(element)
    return lambda owner, name, levels, in_place, value: value


@by_type
def fitting(container: Any, value: Any) -> Function | None:
    """Returns `value`. It does not compile if a list of integers would round the value."""
    item = container.dtype if isinstance(container, types.List) else None
    rounds = isinstance(value, types.Float) and isinstance(item, types.Integer | types.Boolean)
    return None if rounds else lambda container, value: value


@by_type
def integer(value: Any) -> Function | None:
    """Returns `value`. It does not compile unless the value is an integer."""
    is_integer = isinstance(getattr(value, "type", value), types.Integer)
    return (lambda value: np.int64(present(value))) if is_integer else None


@by_type
def append(items: Any, value: Any) -> Function:
    maxlen = getattr(items, "maxlen", None)

    def bounded(items: Any, value: Any) -> None:
        items.append(fitting(items, value))
        if len(items) > maxlen:  # type: ignore[operator]
            items.pop(0)

    return (lambda items, value: items.append(fitting(items, value))) if maxlen is None else bounded


@intrinsic  # type: ignore[untyped-decorator]
def present(_: Any, value: Any) -> Any:
    """A value that may be None in other rounds, but must not be now."""
    kind = value.type if isinstance(value, types.Optional) else value

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        result = context.cast(builder, values[0], value, kind)
        context.nrt.incref(builder, kind, result)
        return result

    return kind(value), build


@intrinsic  # type: ignore[untyped-decorator]
def address_of(_: Any, struct: Any) -> Any:
    """A reference that keeps a struct in memory, and the struct's address."""
    pair = types.Tuple([types.MemInfoPointer(types.voidptr), types.intp])

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        context.nrt.incref(builder, struct, values[0])
        memory = builder.extract_value(values[0], 0)
        address = builder.ptrtoint(memory, cgutils.intp_t)
        return context.make_tuple(builder, pair, [memory, address])

    return pair(struct), build


def struct_at(kind: Struct) -> Function:
    """The function that turns an address back into a struct of this type."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        struct = cgutils.create_struct_proxy(kind)(context, builder)
        struct.meminfo = builder.inttoptr(values[0], struct.meminfo.type)
        context.nrt.incref(builder, kind, struct._getvalue())
        return struct._getvalue()

    return intrinsic(lambda _, address: (kind(address), build))  # type: ignore[no-any-return]


@unbox(Struct)  # type: ignore[untyped-decorator]
def _unbox(kind: Any, value: Any, c: Any) -> Any:
    """Make a struct from a tuple of its fields. The values must already have the right types."""
    context, builder = c.context, c.builder
    if isinstance(kind, Struct):
        size = context.get_abi_sizeof(context.get_value_type(kind.get_data_type()))
        destructor = imp_dtor(context, builder.module, kind)
        memory = context.nrt.meminfo_alloc_dtor_unchecked(builder, cgutils.intp_t(size), destructor)
        access = structref._Utils(context, builder, kind)
        struct = access.new_struct_ref(memory)._getvalue()
        fields = access.get_data_struct(struct)
        for i, (name, field) in enumerate(kind.field_dict.items()):
            setattr(fields, name, _unbox(field, c.pyapi.tuple_getitem(value, i), c).value)
        return NativeValue(struct)
    if isinstance(kind, types.List):
        size = c.pyapi.list_size(value)
        _, items = ListInstance.allocate_ex(context, builder, kind, size)
        items.size = size
        with cgutils.for_range(builder, size) as loop:
            item = _unbox(kind.dtype, c.pyapi.list_getitem(value, loop.index), c).value
            items.inititem(loop.index, item, incref=False)
        return NativeValue(items.value)
    if isinstance(kind, types.Optional):
        result = cgutils.alloca_once_value(builder, context.make_optional_none(builder, kind.type))
        with builder.if_then(builder.icmp_unsigned("!=", value, c.pyapi.borrow_none())):
            inner = _unbox(kind.type, value, c).value
            builder.store(context.make_optional_value(builder, kind.type, inner), result)
        return NativeValue(builder.load(result))
    return c.unbox(kind, value)


@box(Struct)  # type: ignore[untyped-decorator]
def _box(kind: Any, struct: Any, c: Any) -> Any:
    fields = structref._Utils(c.context, c.builder, kind).get_data_struct(struct)
    result = c.pyapi.tuple_new(len(kind.field_dict))
    for i, (name, field) in enumerate(kind.field_dict.items()):
        c.context.nrt.incref(c.builder, field, getattr(fields, name))
        c.pyapi.tuple_setitem(result, i, c.box(field, getattr(fields, name)))
    c.context.nrt.decref(c.builder, kind, struct)
    return result


@intrinsic  # type: ignore[untyped-decorator]
def call_address(_: Any, address: Any, arguments: Any) -> Any:
    """Call the compiled function at this address, which returns an int, and pass on its errors."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kinds, convention = tuple(arguments), context.call_conv
        pointer = convention.get_function_type(types.int64, kinds).as_pointer()
        function = builder.inttoptr(values[0], pointer)
        given = list(cgutils.unpack_tuple(builder, values[1]))
        for i, kind in enumerate(kinds):
            if isinstance(kind, types.Array):  # the caller keeps no count for the callee to change
                array = context.make_array(kind)(context, builder, given[i])
                array.meminfo = array.meminfo.type(None)
                given[i] = array._getvalue()
        status, result = convention.call_function(builder, function, types.int64, kinds, given)
        with cgutils.if_unlikely(builder, status.is_error):
            convention.return_status_propagate(builder, status)
        return result

    return types.int64(address, arguments), build
