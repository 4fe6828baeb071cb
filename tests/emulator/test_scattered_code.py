import subprocess
import sys

# Leaves only one-page holes, gigabytes apart, as a search with huge strides can.
SCRIPT = """
import mmap
import numpy as np
import kernelvet as kv

def scale(factor):
    source = f"__global__ void k(float* x) {{ *x = *x * {factor}f + 0.25f; }}"
    x = np.ones(1, np.float32)
    kv.Kernel(source, "k")((1,), (1,), (x,))
    return x[0]

scale(1.5)
plugs = [mmap.mmap(-1, 4096, mmap.MAP_PRIVATE) for _ in range(20_000)]
holes = []
for _ in range(40):
    holes.append(mmap.mmap(-1, 4096, mmap.MAP_PRIVATE))
    plugs.append(mmap.mmap(-1, 2**32 + 4096, mmap.MAP_PRIVATE, mmap.PROT_READ))
for hole in holes:
    hole.close()
print(scale(2.5), scale(3.5))
"""


def test_code_loads_when_its_sections_land_far_apart():
    ran = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, text=True)
    assert ran.stdout == "2.75 3.75\n", ran.stderr
