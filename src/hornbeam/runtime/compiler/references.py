"""The instructions for `runtime.reference`. They take effect through `internals`, which alone can type the fields."""

from collections.abc import Mapping, Sequence

from llvmlite import ir
from numba import types
from numba.extending import lower_getattr_generic, models, register_model

from hornbeam.runtime.compiler.operations import INT32, Context, Signature, allocate


class Reference(types.Type):
    """To a named tuple, some of whose fields may be `fixed`: see `runtime.reference`."""

    def __init__(self, target: types.BaseNamedTuple, fixed: Mapping[str, object]) -> None:
        self.target = target
        self.fixed = fixed
        super().__init__(f"&{target}{fixed}")

    @property
    def key(self) -> tuple[object, ...]:
        """Not the name, which two classes of different modules may share."""
        return self.target, *self.fixed.items()

    @property
    def mangling_args(self) -> tuple[str, tuple[()]]:
        """Short for the sake of compile time, and unique by the number that Numba gives each type."""
        return f"{self.target.instance_class.__name__}{self._code}", ()

    def field_type(self, name: str) -> types.Type | None:
        if name not in self.target.fields:
            return None
        field = self.target[self.target.fields.index(name)]
        if not isinstance(field, types.BaseNamedTuple):
            return field
        paths = {path.partition("."): value for path, value in self.fixed.items()}
        return Reference(field, {rest: value for (first, _, rest), value in paths.items() if first == name})


@register_model(Reference)
class _ReferenceModel(models.PrimitiveModel):
    def __init__(self, manager: Context, reference: Reference) -> None:
        super().__init__(manager, reference, manager.lookup(reference.target).get_value_type().as_pointer())


@lower_getattr_generic(Reference)
def _read_field(
    context: Context, builder: ir.IRBuilder, reference: Reference, address: ir.Value, name: str
) -> ir.Value:
    index = reference.target.fields.index(name)
    if name in reference.fixed:
        return context.get_constant(reference.target[index], reference.fixed[name])
    field = builder.gep(address, [INT32(0), INT32(index)], inbounds=True)
    if isinstance(reference.target[index], types.BaseNamedTuple):
        return field
    value = builder.load(field)
    value.set_metadata("invariant.load", builder.module.add_metadata([]))  # No store makes it be read again.
    return value


def take_address(
    context: Context, builder: ir.IRBuilder, signature: Signature, arguments: Sequence[ir.Value]
) -> ir.Value:
    (fields,) = arguments
    address = allocate(builder, fields.type)
    builder.store(fields, address)
    # No instruction, but it hides where the address is from, so that no invariant load moves above the store.
    return builder.asm(ir.FunctionType(address.type, [address.type]), "", "=r,0,~{memory}", [address], True)
