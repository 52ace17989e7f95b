import os
import subprocess
import sys

import pytest

CALLEE = "from fasthmm.kernels.jit import inline\n@inline\ndef value():\n    return {}\n"
CALLER = """
from callee import value
from fasthmm.kernels.jit import kernel, on_compile
@kernel
def scaled(x):
    return x * value()
with on_compile(lambda: print("compiling")):
    print(*(scaled(x) for x in eval(__import__("sys").argv[1])))
"""


@pytest.fixture
def start(tmp_path):
    (tmp_path / "callee.py").write_text(CALLEE.format(2))
    (tmp_path / "caller.py").write_text(CALLER)

    def started(arguments, **variables):
        environment = {k: v for k, v in os.environ.items() if k != "NUMBA_CACHE_DIR"} | variables
        command = [sys.executable, "-B", "caller.py", arguments]
        return subprocess.Popen(command, cwd=tmp_path, env=environment, stdout=subprocess.PIPE)

    return started


def output(process):
    return process.communicate()[0].decode().split()


def test_an_edit_to_a_callee_in_another_file_is_noticed(start, tmp_path):
    assert output(start("[1]")) == ["compiling", "2"]
    assert output(start("[1]")) == ["2"]
    (tmp_path / "callee.py").write_text(CALLEE.format(3))
    assert output(start("[1]")) == ["compiling", "3"]


def test_processes_fill_one_cold_cache_with_different_signatures(start):
    for process in [start("[1, 0.5]"), start("[0.5, 1j]"), start("[1j, 1]")]:
        assert len(output(process)) >= 2
    assert output(start("[1, 0.5, 1j]")) == ["2", "1.0", "2j"]


def test_kernels_compile_uncached_with_nowhere_to_write(start, tmp_path):
    blocked = tmp_path / "__pycache__"
    blocked.write_text("a file, so that no folder can be made here")
    for _ in range(2):
        process = start("[1]", HOME=str(blocked), XDG_CACHE_HOME=str(blocked))
        assert output(process) == ["compiling", "2"]


def test_importing_the_package_loads_nothing_heavy():
    code = "import sys, fasthmm; print(*{'numba', 'sklearn', 'scipy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code]).split() == []
