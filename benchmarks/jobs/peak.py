"""The limit: multiply-adds on registers alone, as fast as one core does them."""

from ctypes import CFUNCTYPE, c_int64, c_void_p

import numpy as np
from llvmlite import binding as llvm

from benchmarks.jobs.job import Call, expect

_FEATURES = llvm.get_host_cpu_features()
_LANES = 8 if _FEATURES.get("avx512f") else 4
# Twelve independent registers hide the instruction's latency, and do not spill.
_REGISTERS = 12
_V = f"<{_LANES} x double>"


def _each(line: str) -> str:
    return "\n".join(line.replace("#", str(i)) for i in range(_REGISTERS))


_LOOP = f"""
define void @peak(ptr %values, i64 %count) {{
start:
  %one = load {_V}, ptr %values, align 8
  br label %loop
loop:
  %left = phi i64 [%count, %start], [%fewer, %loop]
  {_each(f"%old# = phi {_V} [zeroinitializer, %start], [%new#, %loop]")}
  {_each(f"%new# = call {_V} @llvm.fmuladd.v{_LANES}f64({_V} %one, {_V} %one, {_V} %old#)")}
  %fewer = sub i64 %left, 1
  %done = icmp eq i64 %fewer, 0
  br i1 %done, label %end, label %loop
end:
  {_each(f"%at# = getelementptr {_V}, ptr %values, i64 # store {_V} %new#, ptr %at#, align 8")}
  ret void
}}"""
llvm.initialize_native_target()
llvm.initialize_native_asmprinter()
_TARGET = llvm.Target.from_default_triple().create_target_machine(features=_FEATURES.flatten())
_ENGINE = llvm.create_mcjit_compiler(llvm.parse_assembly(_LOOP), _TARGET)
_loop = CFUNCTYPE(None, c_void_p, c_int64)(_ENGINE.get_function_address("peak"))


def prepare(n_steps: int, per_step: int) -> Call:
    """Prepare a loop of so many multiply-adds for each step."""
    count = -(-n_steps * per_step // (_REGISTERS * _LANES))

    def run() -> float:
        values = np.ones(_REGISTERS * _LANES)
        _loop(values.ctypes.data, count)
        return values.sum()

    return Call(run, expect(count * _REGISTERS * _LANES), n_steps)
