import subprocess
import sys

from tests.support import write

INTERRUPTED_IN_LLVMS_CALLBACK = """
import os, signal
from numba.core.codegen import JITCodeLibrary
from tasteflow.kernels.jit import kernel

def interrupt(library, module, code):
    os.kill(os.getpid(), signal.SIGINT)
    hook(module, code)

hook, JITCodeLibrary._object_compiled_hook = JITCodeLibrary._object_compiled_hook, classmethod(interrupt)
signal.signal(signal.SIGINT, signal.default_int_handler)

@kernel
def double(number):
    return 2 * number

try:
    print(double(2))
except KeyboardInterrupt:
    print("interrupted")
"""


def test_ctrl_c_is_not_lost_while_a_kernel_compiles():
    program = write("program.py", INTERRUPTED_IN_LLVMS_CALLBACK)
    assert subprocess.run([sys.executable, program], capture_output=True, text=True).stdout == "interrupted\n"
