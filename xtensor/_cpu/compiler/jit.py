"""From the description of a loop to machine code in this process, by way of the cache on disk."""

import hashlib

import llvmlite
from llvmlite import binding as llvm

from xtensor import _native
from xtensor._core import kernel_cache
from xtensor._cpu.compiler.loop import module_for

llvm.initialize_native_target()
llvm.initialize_native_asmprinter()

# The code may use what the loops in use do. It is tuned for this processor.
_chosen = _native.instruction_sets()[0]
_LEVELS = {"baseline": "", "avx2": "x86-64-v3", "avx512": "x86-64-v4"}
_TARGET = f"{llvm.get_process_triple()} {_LEVELS[_chosen]} llvmlite {llvmlite.__version__}"
_ATTRIBUTES = (
    f'nounwind "tune-cpu"="{llvm.get_host_cpu_name()}" '
    '"prefer-vector-width"="512" "min-legal-vector-width"="512"'
)

_machine = llvm.Target.from_triple(llvm.get_process_triple()).create_target_machine(
    cpu=_LEVELS[_chosen], opt=2, reloc="pic", codemodel="small"
)
_engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), _machine)


def load(description: str) -> int:
    """The address of the loop's code."""
    name = f"loop_{hashlib.sha256(description.encode()).hexdigest()[:32]}"
    source = module_for(description, name, _ATTRIBUTES)

    def build() -> bytes:
        return bytes(_machine.emit_object(llvm.parse_assembly(source)))

    code = kernel_cache.cached(f"{_TARGET}\n{source}", build)
    _engine.add_object_file(llvm.ObjectFileRef.from_data(code))
    _engine.finalize_object()
    return int(_engine.get_function_address(name))
