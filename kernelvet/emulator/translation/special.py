"""Special registers, such as %tid.x."""

import functools
import re

from kernelvet.emulator.abi import Controls, Launch, Registers
from kernelvet.emulator.translation import llvm
from kernelvet.emulator.translation.llvm import Builder, Value
from kernelvet.emulator.translation.table import unsupported

# Where the driver leaves the address that grid.sync() uses, and each half's offset in that.
GRID_WORKSPACE = {"%envreg1": 4, "%envreg2": 0}
_FIXED = {"WARP_SZ": 32, "%nwarpid": 64, "%smid": 0, "%nsmid": 1, "%gridid": 1}
_CLOCKS = {"%clock": 0, "%clock64": 0, "%clock_hi": 32}
_CLOCKS |= {"%globaltimer": 0, "%globaltimer_lo": 0, "%globaltimer_hi": 32}
# What each mask is for lane 0, and whether it is the complement of that, shifted up by the lane.
_LANE_MASKS = {
    "eq": (1, False),
    "ge": (-1, False),
    "gt": (-2, False),
    "lt": (-1, True),
    "le": (-2, True),
}
_GEOMETRY = re.compile(r"%(n?)(tid|ctaid)\.([xyz])")
_CLUSTER_AXIS = re.compile(r"%(n?clusterid|cluster_n?ctaid)\.([xyz])")
_UNSUPPORTED = re.compile(r"%(pm\d|aggr_smem|current_graph).*")


def read_special(builder: Builder, thread: Value, controls: Value, name: str) -> Value | None:
    def from_launch(field: str, axis: int = 0) -> Value:
        offset = Controls.launch.offset + getattr(Launch, field).offset + 8 * axis
        return llvm.load(builder, controls, offset, 32)

    def index() -> Value:
        return llvm.load(builder, thread, Registers.index.offset, 32)

    def lane() -> Value:
        return builder.and_(index(), llvm.constant(31, 32))

    def in_cluster(kind: str, axis: int) -> Value:
        size = from_launch("cluster_nctaid", axis)
        if kind == "cluster_nctaid":
            return size
        if kind == "nclusterid":
            return builder.udiv(from_launch("nctaid", axis), size)
        block = llvm.load(builder, thread, Registers.ctaid.offset + 8 * axis, 32)
        return builder.udiv(block, size) if kind == "clusterid" else builder.urem(block, size)

    if match := _GEOMETRY.fullmatch(name):
        axis = "xyz".index(match[3])
        if match[1]:
            return from_launch("n" + match[2], axis)
        return llvm.load(builder, thread, getattr(Registers, match[2]).offset + 8 * axis, 32)
    if match := _CLUSTER_AXIS.fullmatch(name):
        return in_cluster(match[1], "xyz".index(match[2]))
    if name == "%cluster_ctarank":
        return llvm.call(builder, "kv_rank_of", thread, 0)
    if name == "%cluster_nctarank":
        return functools.reduce(builder.mul, (in_cluster("cluster_nctaid", a) for a in range(3)))
    if name == "%is_explicit_cluster":
        return llvm.resize(builder, from_launch("is_explicit_cluster"), 1)
    if name == "%laneid":
        return lane()
    if name == "%warpid":
        return builder.lshr(index(), llvm.constant(5, 32))
    if name == "%dynamic_smem_size":
        return from_launch("dynamic_smem_size")
    if name == "%total_smem_size":
        return llvm.call(builder, "kv_shared_bytes", thread)
    if name.startswith("%lanemask_") and name[10:] in _LANE_MASKS:
        pattern, inverted = _LANE_MASKS[name[10:]]
        mask = builder.shl(llvm.constant(pattern, 32), lane())
        return builder.not_(mask) if inverted else mask
    if name in _CLOCKS:
        return builder.lshr(llvm.call(builder, "kv_clock", thread), llvm.constant(_CLOCKS[name]))
    if name in GRID_WORKSPACE:
        offset = Controls.launch.offset + Launch.grid_workspace.offset + GRID_WORKSPACE[name]
        return llvm.load(builder, controls, offset, 32)
    if name in _FIXED or name.startswith("%envreg"):
        return llvm.constant(_FIXED.get(name, 0))
    if _UNSUPPORTED.fullmatch(name):
        raise unsupported(name)
    return None
