"""The CUDA runtime's calls, in the sections of NVIDIA's reference. Importing this enters them."""

from kernelvet.cudart.api import copies as copies
from kernelvet.cudart.api import device as device
from kernelvet.cudart.api import driver as driver
from kernelvet.cudart.api import errors as errors
from kernelvet.cudart.api import execution as execution
from kernelvet.cudart.api import memory as memory
from kernelvet.cudart.api import registration as registration
from kernelvet.cudart.api import streams as streams
