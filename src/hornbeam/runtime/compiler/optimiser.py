"""From a kernel in LLVM's language to machine code for one family of processors."""

import functools

import llvmlite.binding as llvm
from llvmlite import ir

from hornbeam.runtime.kernels.cache import MachineCode
from hornbeam.runtime.kernels.processors import FAMILIES, Family

_FEATURE = "processor.has."
_BYTE = ir.IntType(8)


def processor_has(builder: ir.IRBuilder, feature: str) -> ir.Value:
    """A truth value that is settled before optimising, so that code under a false one is never emitted."""
    name = _FEATURE + feature
    flag = builder.module.globals.get(name) or ir.GlobalVariable(builder.module, _BYTE, name)
    return builder.trunc(builder.load(flag), ir.IntType(1))


def simplify(module: llvm.ModuleRef) -> None:
    """Tidy each function by itself, for any processor. This is done once, however many kernels call it."""
    machine = _target_machine(FAMILIES[-1])
    module.data_layout = str(machine.target_data)
    for function in module.functions:
        if not function.is_declaration:
            passes = _pass_builder(machine)
            passes.getFunctionPassManager().run(function, passes)


def to_machine_code(translated: llvm.ModuleRef, symbol: str, family: Family) -> MachineCode:
    module = translated.clone()
    if any(value.name.startswith("numba.dynamic.globals") for value in module.global_variables):
        raise TypeError("A kernel must not use a large global array, whose address would be compiled in.")
    _settle_features(module, family)
    machine = _target_machine(family)
    passes = _pass_builder(machine)
    passes.getModulePassManager().run(module, passes)
    imports = []
    for value in [*module.functions, *module.global_variables]:
        if value.name.startswith("llvm.") or value.name == symbol:
            continue
        if value.is_declaration:
            imports.append(value.name)
        else:
            value.linkage = "internal"  # No other kernel can see it, or be taken for it.
    return MachineCode(imports, machine.emit_object(module))


def _settle_features(module: llvm.ModuleRef, family: Family) -> None:
    answers = ir.Module()
    answers.triple = module.triple
    answers.data_layout = module.data_layout
    for value in module.global_variables:
        if value.name.startswith(_FEATURE):
            flag = ir.GlobalVariable(answers, _BYTE, value.name)
            flag.global_constant = True
            flag.initializer = _BYTE(int(value.name.removeprefix(_FEATURE) in family.features))
    module.link_in(llvm.parse_assembly(str(answers)))


def _pass_builder(machine: llvm.TargetMachine) -> llvm.PassBuilder:
    tuning = llvm.create_pipeline_tuning_options(speed_level=3)
    tuning.loop_vectorization = True
    tuning.slp_vectorization = False
    return llvm.create_pass_builder(machine, tuning)


@functools.cache
def _target_machine(family: Family) -> llvm.TargetMachine:
    target = llvm.Target.from_triple(llvm.get_process_triple())
    relocation = "static" if target.name.startswith("x86") else "default"
    return target.create_target_machine(
        family.llvm_name, opt=3, reloc=relocation, codemodel="jitdefault", jit=True
    )
