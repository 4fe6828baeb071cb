"""Programs for `python -c` that run a script."""

WITHOUT_KERNELVET = (
    "import runpy, sys; sys.modules['kernelvet'] = sys.modules['tests'] = None;"
    "runpy.run_path(sys.argv[1], run_name='__main__')"
)
ON_A_STAND_IN_GPU = (
    "from kernelvet.harness.stand_in import Showing, showing_gpu\n"
    "with showing_gpu(Showing.ALWAYS): import triton; " + WITHOUT_KERNELVET
)


WITH_A_STAND_IN_RUNTIME = (
    "import sys; from kernelvet.cli import main; from kernelvet.cudart.runtime import install;"
    "install(); main(['run', sys.argv[1]])"
)
DID_NOT_SHOW = "The fault did not show.\n"
