"""FlagGems 5.0.2 against PyTorch. It needs Triton 3.6, and GEMS_VENDOR=nvidia with no GPU."""

import flag_gems as gems
import torch
from arguments import CUBE, MATRIX, halves, indices, leaf
from torch import randn
from torch.nn import functional

import kernelvet as kv

aten = torch.ops.aten


def checked_unfold_backward(grad, sizes, dim, size, step):
    """PyTorch's own takes a gradient of any shape."""
    assert grad.shape == torch.empty(sizes).unfold(dim, size, step).shape
    return aten.unfold_backward(grad, sizes, dim, size, step)


softmax = kv.from_example(gems.softmax, (randn(8, 64), 1), reference=torch.softmax)
cumsum = kv.from_example(gems.cumsum, (randn(8, 64), 1), reference=torch.cumsum)
triu = kv.from_example(gems.triu, (randn(8, 64), 1), reference=torch.triu)
add = kv.from_example(gems.add, (randn(8, 64), randn(8, 64)), reference=torch.add)
argmax = kv.from_example(gems.argmax, (randn(8, 64), 1), reference=torch.argmax)
index_select = kv.from_example(
    gems.index_select, (randn(20, 64), 0, indices(20, 8)), reference=torch.index_select
)
mv = kv.from_example(gems.mv, (randn(8, 64), randn(64)), reference=torch.mv)
dot = kv.from_example(gems.dot, (randn(64), randn(64)), reference=torch.dot)
roll = kv.from_example(gems.roll, (randn(8, 64), 3, 1), reference=torch.roll)
prelu = kv.from_example(gems.prelu, (randn(4, 6, 10), randn(6)), reference=functional.prelu)
amax = kv.from_example(gems.amax, (MATRIX, [1], False), reference=torch.amax)
sum_dim = kv.from_example(gems.sum_dim, (randn(4, 6, 10), [1]), reference=torch.sum)
prod = kv.from_example(gems.prod, (randn(4, 6),), reference=torch.prod)
cat = kv.from_example(gems.cat, ([randn(4, 6), randn(5, 6)], 0), reference=torch.cat)
diag = kv.from_example(gems.diag, (randn(9, 12), 1), reference=torch.diag)
trace = kv.from_example(gems.trace, (randn(9, 12),), reference=torch.trace)
flip = kv.from_example(gems.flip, (randn(4, 6, 10), [1]), reference=torch.flip)
gather = kv.from_example(gems.gather, (MATRIX, 1, indices(64, 8, 5)), reference=torch.gather)
masked_fill = kv.from_example(
    gems.masked_fill, (MATRIX, MATRIX > 0, 2.0), reference=torch.masked_fill
)
var = kv.from_example(gems.var, (MATRIX, [1]), reference=torch.var)
topk = kv.from_example(gems.topk, (MATRIX, 5), reference=torch.topk)
hypot = kv.from_example(gems.hypot, (MATRIX, MATRIX), reference=torch.hypot)
reflect1d = kv.from_example(
    gems.reflection_pad1d, (randn(4, 6, 10), (2, 3)), reference=torch.ops.aten.reflection_pad1d
)
pixel_unshuffle = kv.from_example(
    gems.pixel_unshuffle, (randn(3, 5, 8, 12), 2), reference=functional.pixel_unshuffle
)
nearest1d = kv.from_example(
    gems.upsample_nearest1d, (randn(4, 6, 10), [25]), reference=torch.ops.aten.upsample_nearest1d
)
rms_norm = kv.from_example(
    gems.rms_norm, (leaf(8, 64), [64], leaf(64), 1e-5), reference=functional.rms_norm
)
cummax = kv.from_example(gems.cummax, (MATRIX, 1), reference=torch.cummax)
mse = kv.from_example(gems.mse_loss, (MATRIX, MATRIX, 1), reference=torch.ops.aten.mse_loss)
embedding = kv.from_example(
    gems.embedding, (randn(20, 16), indices(20, 4, 6)), reference=torch.embedding
)
count_nonzero = kv.from_example(gems.count_nonzero, (MATRIX, 1), reference=torch.count_nonzero)
sort = kv.from_example(gems.sort, (MATRIX, 1, False), reference=torch.sort)
max_dim = kv.from_example(gems.max_dim, (CUBE, 1, False), reference=torch.max)
min_op = kv.from_example(gems.min, (MATRIX,), reference=torch.min)
mean = kv.from_example(gems.mean, (MATRIX,), reference=torch.mean)
mean_dim = kv.from_example(gems.mean_dim, (CUBE, [1]), reference=torch.mean)
std = kv.from_example(gems.std, (MATRIX, [1]), reference=torch.std)
vector_norm = kv.from_example(
    gems.vector_norm, (MATRIX, 2, [1]), reference=torch.linalg.vector_norm
)
log_softmax = kv.from_example(gems.log_softmax, (CUBE, 2), reference=torch.log_softmax)
layer_norm = kv.from_example(
    lambda *a: gems.layer_norm(*a)[0],
    (MATRIX, [64], randn(64), randn(64)),
    reference=functional.layer_norm,
)
group_norm = kv.from_example(
    lambda x, n, w, b: gems.group_norm(x, w, b, *x.shape, n)[0],
    (CUBE, 2, randn(6), randn(6)),
    reference=functional.group_norm,
)
index_add = kv.from_example(
    gems.index_add, (randn(20, 16), 0, indices(20, 7), randn(7, 16)), reference=torch.index_add
)
scatter_add = kv.from_example(
    gems.scatter_add_,
    (randn(9, 20), 1, indices(20, 9, 7), randn(9, 7)),
    reference=torch.Tensor.scatter_add_,
)
select_scatter = kv.from_example(
    gems.select_scatter, (CUBE, randn(4, 10), 1, 3), reference=torch.select_scatter
)
masked_select = kv.from_example(
    gems.masked_select, (MATRIX, MATRIX > 0), reference=torch.masked_select
)
nonzero = kv.from_example(gems.nonzero, (MATRIX > 0,), reference=torch.nonzero)
stack = kv.from_example(gems.stack, ([MATRIX, MATRIX], 1), reference=torch.stack)
vstack = kv.from_example(gems.vstack, ([randn(4, 6), randn(5, 6)],), reference=torch.vstack)
tril = kv.from_example(gems.tril, (CUBE, 0), reference=torch.tril)
kron = kv.from_example(gems.kron, (randn(4, 6), randn(5, 7)), reference=torch.kron)
pad = kv.from_example(gems.constant_pad_nd, (CUBE, [2, 3], 1.5), reference=torch.constant_pad_nd)
replicate1d = kv.from_example(
    gems.replication_pad1d, (CUBE, [2, 3]), reference=aten.replication_pad1d
)
linear1d = kv.from_example(
    gems.upsample_linear1d, (CUBE, [25], False), reference=aten.upsample_linear1d
)
nearest2d = kv.from_example(
    gems.upsample_nearest2d, (randn(3, 4, 6, 10), [13, 25]), reference=aten.upsample_nearest2d
)
avg_pool2d = kv.from_example(
    gems.avg_pool2d, (randn(4, 5, 9, 10), 3, 2, 1, False, True), reference=functional.avg_pool2d
)
addmv = kv.from_example(gems.addmv, (randn(8), MATRIX, randn(64)), reference=torch.addmv)
outer = kv.from_example(gems.outer, (leaf(8), leaf(20)), reference=torch.outer)
glu = kv.from_example(gems.glu, (MATRIX, -1), reference=functional.glu)
cross_entropy = kv.from_example(
    gems.cross_entropy_loss, (leaf(8, 64), indices(64, 8)), reference=functional.cross_entropy
)
logaddexp = kv.from_example(gems.logaddexp, (MATRIX, MATRIX), reference=torch.logaddexp)
softplus = kv.from_example(gems.softplus, (MATRIX,), reference=functional.softplus)
expm1 = kv.from_example(gems.expm1, (MATRIX,), reference=torch.expm1)
t_copy = kv.from_example(gems.t_copy, (MATRIX,), reference=torch.t_copy)
repeat_interleave = kv.from_example(
    gems.repeat_interleave_self_int, (CUBE, 3, 1), reference=torch.repeat_interleave
)
one_hot = kv.from_example(gems.one_hot, (indices(12, 20), 12), reference=functional.one_hot)
abs_op = kv.from_example(gems.abs, (MATRIX,), reference=torch.abs)
sigmoid = kv.from_example(gems.sigmoid, (halves(8, 64),), reference=torch.sigmoid)
gelu = kv.from_example(gems.gelu, (halves(8, 64, dtype=torch.half),), reference=functional.gelu)
div = kv.from_example(gems.true_divide, (MATRIX, randn(64)), reference=torch.true_divide)
remainder = kv.from_example(
    gems.remainder, (indices(99, 8, 64), indices(9, 8, 64) + 1), reference=torch.remainder
)
floor_divide = kv.from_example(gems.floor_divide, (MATRIX, MATRIX), reference=torch.floor_divide)
pow_op = kv.from_example(gems.pow_tensor_scalar, (MATRIX.abs(), 1.5), reference=torch.pow)
lerp = kv.from_example(gems.lerp_tensor, (MATRIX, MATRIX, torch.rand(8, 64)), reference=torch.lerp)
clamp = kv.from_example(gems.clamp, (MATRIX, -0.5, 2.0), reference=torch.clamp)
where = kv.from_example(gems.where_self, (MATRIX > 0, MATRIX, MATRIX), reference=torch.where)
isclose = kv.from_example(gems.isclose, (MATRIX, MATRIX), reference=torch.isclose)
addcdiv = kv.from_example(gems.addcdiv, (MATRIX, MATRIX, MATRIX), reference=torch.addcdiv)
atan2 = kv.from_example(gems.atan2, (MATRIX, MATRIX), reference=torch.atan2)
logit = kv.from_example(gems.logit, (torch.rand(8, 64),), reference=torch.logit)
i0 = kv.from_example(gems.i0, (MATRIX,), reference=torch.i0)
arcsinh = kv.from_example(gems.arcsinh, (MATRIX,), reference=torch.arcsinh)
selu = kv.from_example(gems.selu, (MATRIX,), reference=functional.selu)
relu6 = kv.from_example(gems.relu6, (MATRIX,), reference=functional.relu6)
hardsigmoid = kv.from_example(gems.hardsigmoid, (MATRIX,), reference=functional.hardsigmoid)
softshrink = kv.from_example(gems.softshrink, (MATRIX, 0.5), reference=functional.softshrink)
fmin = kv.from_example(gems.fmin, (MATRIX, MATRIX), reference=torch.fmin)
round_op = kv.from_example(gems.round, (MATRIX,), reference=torch.round)
ceil = kv.from_example(gems.ceil, (MATRIX,), reference=torch.ceil)
log_sigmoid = kv.from_example(gems.log_sigmoid, (MATRIX,), reference=functional.logsigmoid)
sum_op = kv.from_example(gems.sum, (halves(8, 64),), reference=torch.sum)
max_op = kv.from_example(gems.max, (MATRIX,), reference=torch.max)
min_dim = kv.from_example(gems.min_dim, (CUBE, 1), reference=torch.min)
argmin = kv.from_example(gems.argmin, (CUBE, 2), reference=torch.argmin)
any_dim = kv.from_example(gems.any_dim, (MATRIX > 1, 1), reference=torch.any)
all_op = kv.from_example(gems.all, (MATRIX > -3,), reference=torch.all)
aminmax = kv.from_example(gems.aminmax, (MATRIX,), {"dim": 1}, reference=torch.aminmax)
var_mean = kv.from_example(gems.var_mean, (MATRIX, [1]), reference=torch.var_mean)
prod_dim = kv.from_example(gems.prod_dim, (randn(4, 6), 1), reference=torch.prod)
vdot = kv.from_example(gems.vdot, (randn(64), randn(64)), reference=torch.vdot)
addr = kv.from_example(gems.addr, (MATRIX, randn(8), randn(64)), reference=torch.addr)
mm = kv.from_example(
    gems.mm,
    (halves(24, 32, dtype=torch.half), halves(32, 40, dtype=torch.half)),
    reference=torch.mm,
)
hstack = kv.from_example(gems.hstack, ([randn(4, 6), randn(4, 7)],), reference=torch.hstack)
diag_embed = kv.from_example(gems.diag_embed, (randn(4, 6), 1), reference=torch.diag_embed)
tile = kv.from_example(gems.tile, (randn(4, 6), (2, 3)), reference=torch.tile)
slice_scatter = kv.from_example(
    gems.slice_scatter, (randn(9, 12), randn(9, 5), 1, 2, 7), reference=torch.slice_scatter
)
scatter = kv.from_example(
    gems.scatter,
    (randn(9, 20), 1, randn(9, 20).argsort(1)[:, :7], randn(9, 7)),
    reference=torch.scatter,
)
masked_scatter = kv.from_example(
    gems.masked_scatter, (MATRIX, MATRIX > 0, MATRIX), reference=torch.masked_scatter
)
isin = kv.from_example(gems.isin, (indices(50, 30), indices(50, 7)), reference=torch.isin)
bincount = kv.from_example(gems.bincount, (indices(20, 100),), reference=torch.bincount)
reflect2d = kv.from_example(
    gems.reflection_pad2d, (randn(4, 5, 9, 10), (2, 3, 1, 2)), reference=aten.reflection_pad2d
)
replicate3d = kv.from_example(
    gems.replication_pad3d,
    (randn(4, 5, 6, 7, 9), (1, 2, 1, 0, 2, 1)),
    reference=aten.replication_pad3d,
)
max_pool2d = kv.from_example(
    gems.max_pool2d_with_indices,
    (randn(4, 5, 9, 10), [3, 3], [2, 2]),
    reference=aten.max_pool2d_with_indices,
)
bicubic2d = kv.from_example(
    gems.upsample_bicubic2d,
    (randn(3, 4, 6, 10), [13, 25], False),
    reference=aten.upsample_bicubic2d,
)
nll_loss = kv.from_example(
    lambda x, t: gems.nll_loss_forward(x, t)[0],
    (MATRIX, indices(64, 8)),
    reference=functional.nll_loss,
)
soft_margin = kv.from_example(
    gems.soft_margin_loss, (MATRIX, MATRIX.sign()), reference=functional.soft_margin_loss
)
margin_ranking = kv.from_example(
    gems.margin_ranking_loss,
    (randn(64), randn(64), randn(64).sign(), 0.5, 1),
    reference=aten.margin_ranking_loss,
)
silu_and_mul = kv.from_example(
    gems.silu_and_mul, (leaf(8, 64), leaf(8, 64)), reference=lambda a, b: functional.silu(a) * b
)
skip_layer_norm = kv.from_example(
    gems.skip_layer_norm,
    (MATRIX, MATRIX, [64], randn(64), randn(64)),
    reference=lambda x, r, s, w, b: functional.layer_norm(x + r, s, w, b),
)
weight_norm = kv.from_example(
    gems.weight_norm,
    (leaf(8, 64), leaf(8, 1), 0),
    reference=lambda v, w, dim: v * w / v.norm(dim=1 - dim, keepdim=True),
)
instance_norm = kv.from_example(gems.instance_norm, (CUBE,), reference=functional.instance_norm)
safe_softmax = kv.from_example(gems._safe_softmax, (MATRIX, 1), reference=aten._safe_softmax)
threshold = kv.from_example(gems.threshold, (MATRIX, 0.5, -1.0), reference=torch.threshold)
bitwise_and = kv.from_example(
    gems.bitwise_and_tensor,
    (indices(999, 8, 64).int(), indices(999, 8, 64).int()),
    reference=torch.bitwise_and,
)
elu = kv.from_example(gems.elu, (MATRIX, 1.5), reference=functional.elu)
erf = kv.from_example(gems.erf, (MATRIX,), reference=torch.erf)
maximum = kv.from_example(gems.maximum, (MATRIX, randn(8, 1)), reference=torch.maximum)
cummin = kv.from_example(gems.cummin, (randn(64), 0), reference=torch.cummin)
quantile = kv.from_example(
    gems.quantile, (MATRIX, torch.tensor([0.25, 0.6, 0.9]), 1), reference=torch.quantile
)
index_put = kv.from_example(
    gems.index_put,
    (randn(20, 16), [torch.randperm(20)[:7]], randn(7, 16)),
    reference=torch.index_put,
)
nan_to_num = kv.from_example(gems.nan_to_num, (MATRIX,), reference=torch.nan_to_num)
copysign = kv.from_example(gems.copysign, (MATRIX, MATRIX), reference=torch.copysign)
tan = kv.from_example(gems.tan, (MATRIX,), reference=torch.tan)
special_i1 = kv.from_example(gems.special_i1, (MATRIX,), reference=torch.special.i1)
hardswish_ = kv.from_example(gems.hardswish_, (MATRIX,), reference=aten.hardswish_)
log1p_ = kv.from_example(gems.log1p_, (MATRIX.abs(),), reference=torch.log1p_)
nearest3d = kv.from_example(
    gems.upsample_nearest3d, (randn(2, 3, 4, 5, 6), [7, 9, 11]), reference=aten.upsample_nearest3d
)
unfold_backward = kv.from_example(
    gems.unfold_backward, (randn(6, 4, 3), [6, 9], 1, 3, 2), reference=checked_unfold_backward
)
moe_sum = kv.from_example(
    gems.moe_sum, (CUBE, randn(4, 10)), reference=lambda x, o: o.copy_(x.sum(1).view(o.shape))
)
fused_add_rms_norm = kv.from_example(
    gems.fused_add_rms_norm,
    (MATRIX, MATRIX, [64], randn(64), 1e-5),
    reference=lambda x, r, s, w, e: (x.copy_(functional.rms_norm(r.add_(x), s, w, e)), r),
)
reglu = kv.from_example(
    gems.reglu, (halves(8, 64),), reference=lambda x: x.chunk(2, -1)[0].relu() * x.chunk(2, -1)[1]
)
repeat = kv.from_example(gems.repeat, (randn(4, 6), (2, 3)), reference=torch.Tensor.repeat)
signbit = kv.from_example(gems.signbit, (MATRIX,), reference=torch.signbit)
