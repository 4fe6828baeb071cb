"""Programs for `python -c` that run a script."""

WITHOUT_KERNELVET = (
    "import runpy, sys; sys.modules['kernelvet'] = sys.modules['tests'] = None;"
    "runpy.run_path(sys.argv[1], run_name='__main__')"
)
ON_A_STAND_IN_GPU = (
    "from kernelvet.harness.stand_in import Showing, showing_gpu\n"
    "with showing_gpu(Showing.ALWAYS): import triton; " + WITHOUT_KERNELVET
)
ON_A_STAND_IN_DRIVER = "from tests.export.stand_in_driver import run; run()"
DID_NOT_SHOW = "The fault did not show.\n"
