import os
import subprocess
import sys
import zipfile

import pytest

CALLEE = "from fasthmm.jit import inline\n@inline\ndef value():\n    return {}\n"
CALLER = """
from callee import value
from fasthmm.jit import kernel, on_compile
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


def test_a_damaged_entry_is_compiled_again(start, tmp_path):
    numbers = "[1, 0.5, 1j, True, __import__('numpy').int8(3)]"
    expected = output(start(numbers))
    entries = sorted(tmp_path.rglob("*.nbc"))
    whole = [entry.read_bytes() for entry in entries]
    code = whole[0].index(b"scaled")  # a name in the machine code, where pickle sees no harm
    damaged = [
        whole[0][:code] + b"?" + whole[0][code + 1 :],
        whole[1][:-100],
        b"",
        b"cno_such_module\nname\n.",
        whole[0],
    ]
    for entry, content in zip(entries, damaged, strict=True):
        entry.write_bytes(content)
    assert output(start(numbers)) == expected == ["compiling", "2", "1.0", "2j", "2", "6"]
    assert not {entry.read_bytes() for entry in entries} & set(damaged)
    assert output(start(numbers)) == expected[1:]


@pytest.mark.parametrize("name", ["library.zip", "library.whl"])
def test_kernels_in_a_zip_file_are_cached_and_follow_their_source(tmp_path, name):
    def run(factor):
        with zipfile.ZipFile(tmp_path / name, "w") as archive:
            archive.writestr("loops/__init__.py", "")
            archive.writestr("loops/callee.py", CALLEE.format(factor))
            archive.writestr("loops/caller.py", CALLER.replace("callee", "loops.callee"))
        code = f"import sys; sys.path.append({str(tmp_path / name)!r}); import loops.caller"
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
        return subprocess.check_output([sys.executable, "-c", code, "[1]"], env=environment).split()

    assert [run(2), run(2), run(3)] == [[b"compiling", b"2"], [b"2"], [b"compiling", b"3"]]
    assert len(list(tmp_path.rglob("*.nbc"))) == 1


WITHOUT_JIT = """
import numba, numpy as np, fasthmm
from fasthmm.jit import kernel
print(kernel(lambda x: np.sort(x).sum())(np.ones(3)))
print(round(fasthmm.log_likelihood([1.0], [[1.0]], [[-1.0], [-2.0]])[0], 9))
print(type(numba.njit(lambda: 0)).__name__)
"""


def test_numba_disable_jit_holds_for_the_users_code_alone(tmp_path):
    (tmp_path / "script.py").write_text(WITHOUT_JIT)
    environment = os.environ | {"NUMBA_DISABLE_JIT": "1"}
    shown = subprocess.check_output([sys.executable, tmp_path / "script.py"], env=environment)
    assert shown.split() == [b"3.0", b"-3.0", b"function"]


def test_importing_the_package_loads_nothing_heavy():
    code = "import sys, fasthmm; print(*{'numba', 'sklearn', 'scipy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code]).split() == []


@pytest.mark.parametrize(
    "damage",
    [
        "del caching.FunctionCache",
        "del caching._CacheLocator",
        "caching.FunctionCache.__init__ = lambda self: None",
        "caching.Cache.load_overload = caching.Cache.save_overload = lambda self: None",
    ],
)
def test_kernels_compile_uncached_if_numba_s_internals_change(damage, start, tmp_path):
    # Numba's own users of these names come first, as a release that dropped them would mend those.
    (tmp_path / "caller.py").write_text(
        f"from numba.core import caching, ccallback\n{damage}\n{CALLER}"
    )
    assert output(start("[1]")) == ["compiling", "2"]
