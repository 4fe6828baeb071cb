"""What is inferred from an example, read from the report's own lines."""

import numpy as np
import pytest
import torch
from torch import nn, randn
from torch.nn import functional

import kernelvet as kv


def inferred(function, *args, **options):
    notes = kv.from_example(function, args, reference=function, **options).example.notes
    return dict(line.strip().split(None, 1) for line in notes if line.startswith("  "))


def patterns(function, *args):
    texts = [text for name, text in inferred(function, *args).items() if "dims" not in name]
    return [text.split('"')[1] if '"' in text else text.partition(",")[0] for text in texts]


def rotate(x, cos):
    return x.chunk(2, -1)[0] * cos


def attend(q, k, v):
    return functional.scaled_dot_product_attention(q, k, v, enable_gqa=True)


def weighted_segments(x, offsets, w):
    return torch.stack(
        [w[n] * x[offsets[n] : offsets[n + 1]].sum() for n in range(len(offsets) - 1)]
    )


def store(cache, slots, rows):
    cache[slots] = rows


@pytest.mark.parametrize(
    ("function", "args", "expected"),
    [
        (torch.matmul, (randn(8, 8), randn(8, 8)), ["a b", "b c"]),
        (torch.add, (randn(4, 6), randn(1, 6)), ["a b", "1 b"]),
        (functional.glu, (randn(3, 8),), ["a 2*b"]),
        (rotate, (randn(3, 512), randn(3, 256)), ["a 2*b", "a b"]),
        (functional.layer_norm, (randn(3, 64), (64,)), ["a b", "b"]),
        (functional.group_norm, (randn(4, 8, 5), 4), ["a 4*c b", "4"]),
        (torch.sum, (randn(2, 5, 7), 2), ["a b c", "2"]),
        (attend, (randn(6, 7, 16), *randn(2, 2, 7, 16)), ["d*c a b", "c a b", "c a b"]),
        (weighted_segments, (randn(9), torch.tensor([0, 2, 2, 9]), randn(3)), ["a", "b+1", "b"]),
        (lambda x, n: 2 * x, (randn(12), 12), ["12", "12"]),
        (lambda x, scratch: 2 * x, (randn(3, 12), randn(12)), ["a 12", "12"]),
        (lambda x, out: out.copy_(x.sum(0)), (randn(3, 12), randn(12)), ["a b", "b"]),
        (lambda x, y, n: x[:n] + y[:n], (randn(12), randn(12), 12), ["a", "b*a", "a"]),
        (lambda x, n: x[:, :n].sum(1), (randn(12, 12), 12), ["a b", "b"]),
        (torch.eq, (randn(3, 5), randn(3, 5)), ["a b", "a b"]),
        (functional.prelu, (randn(3, 5), randn(5)), ["a b", "b"]),
        (lambda self: self.count_nonzero(0), (randn(3, 5),), ["a b"]),
        (nn.Linear(4, 6, bias=False), (randn(3, 4),), ["a 4", "6 4"]),
    ],
)
def test_extents(function, args, expected):
    assert patterns(function, *args) == expected


@pytest.mark.parametrize(
    "function",
    [
        lambda x, w: torch.stack([row * weight for row, weight in zip(x, w, strict=True)]),
        lambda x, w: functional.conv1d(x, w[:, None, None], groups=len(w)),
    ],
)
def test_an_extent_that_the_reference_loops_over_stays_short(function):
    dims = kv.from_example(function, (randn(5, 9), randn(5)), reference=function).dims
    assert dims["a"][-1] == 300 < dims["b"][-1]


def test_an_extent_starts_where_the_reference_allows():
    op = kv.from_example(torch.diff, (randn(9), 3), reference=torch.diff)
    assert op.dims["a"][0] == 4


@pytest.mark.parametrize(
    ("function", "args", "expected"),
    [
        (lambda t, x: t[x], (randn(5, 5), torch.tensor([1, 1])), "from 0, below a"),
        (lambda t, x: t[:, x], (randn(5, 5), torch.tensor([1, 1])), "from 0, below b"),
        (lambda t, x: store(t, x, t[:3] + 1), (randn(5), torch.tensor([1, 1, 2])), "below a"),
        (lambda t, x, r: store(t, x, r), (randn(5), torch.tensor([4, 1]), randn(2)), "each once"),
        (lambda t, x: functional.nll_loss(t, x), (randn(2, 5), torch.tensor([3, -100])), "or -100"),
        (lambda t, x: t[: x[0]].sum(), (randn(9), torch.tensor([7])), "below a and 8"),
        (
            lambda t, x, r: t.scatter(1, x, r),
            (randn(2, 5), torch.tensor([[4, 1, 0], [1, 2, 0]]), randn(2, 3)),
            "each once along axis 1",
        ),
        (lambda x: x + 1, (torch.arange(9.0) % 2 * 2 - 1,), "-1 or 1"),
        (lambda x: x.log(), (torch.rand(9),), "from 0.0078125 to 100"),
        (lambda x: x.exp(), (randn(9),), "from -8 to 8"),
        (lambda x: x + 1, (randn(5, 5).triu(),), "upper triangular"),
        (lambda x: x + 1, (randn(5, 3).repeat(1, 2),), "rows of equal halves"),
        (lambda x: x + 1, (randn(5, 3).repeat_interleave(2, 1),), "rows of equal pairs"),
        (lambda x: x + 1, (randn(5, 1).repeat(1, 4),), "from -100 to 100"),
        (lambda x: x + 1, (torch.arange(9.0) % 2,), "a mask"),
        (lambda t, x: x.copy_(t), (randn(9), torch.zeros(9)), "from 0 to 0, updated in place"),
        (lambda t, x: x.add_(t), (randn(9), torch.zeros(9)), "-100 to 100, updated in place"),
        (lambda t, x: x.copy_(t), (randn(9), torch.arange(9.0) % 2), "0 to 8, updated in place"),
        (lambda t, x: x.copy_(t), (randn(2), torch.tensor([2**62, -5])), "8, updated in place"),
        (lambda t, x: 2 * t, (randn(9), torch.zeros(3)), "from 0 to 0"),
    ],
)
def test_values(function, args, expected):
    assert inferred(function, *args)["x"].endswith(expected)


@pytest.mark.parametrize(
    ("function", "given", "expected"),
    [
        (lambda x, n: x.sum(n), 1, "1, or 0"),
        (lambda x, n: x.sum(n), -1, "-1, or -2"),
        (lambda x, n: x.new_ones(n) * x.sum(), 20, "20, or 1 to 64"),
        (lambda x, n: x.sum(1, keepdim=n), False, "False, or True"),
        (lambda x, n: sum(part.sum(1) for part in x.split(n, 1)), 2, "2"),  # a block size
        (lambda x, n: [x, -x][n] if n < 2 else 2 * x, 0, "0, or 1"),  # the rest may mean nothing
        (lambda x, n: x.flip(1) if n else x, True, "True"),
        (lambda x, n: functional.dropout(x, training=n), False, "False"),
    ],
)
def test_flags_and_integers(function, given, expected):
    assert inferred(function, randn(7, 9), given)["n"] == expected


def test_an_axis_is_fixed_beside_a_tensor_that_broadcasts():
    notes = inferred(lambda x, scale, n: scale * x.softmax(n), randn(7, 9), randn(7, 1), 1)
    assert notes["n"] == "1"


def test_a_number_of_bins_stays_above_the_indices():
    notes = inferred(lambda x, n: x.bincount(minlength=n), torch.tensor([3, 15, 3]), 16)
    assert notes["n"] == "16, or 17 to 64"


def test_a_pass_names_the_argument_that_fixes_an_extent():
    op = kv.from_example(lambda x, n: 2 * x, (randn(12), 12), reference=lambda x, n: 2 * x)
    assert "Not tried: other extents than 12, to which the op may tie n." in op.example.notes


def test_nothing_runs_until_the_declaration_is_read():
    calls = []
    op = kv.from_example(torch.relu, (randn(3),), reference=lambda x: calls.append(x) or x)
    assert not calls
    assert op.dims
    assert calls


def test_a_first_call_in_float64_infers_the_same():
    op = kv.from_example(torch.neg, (randn(3),), reference=torch.neg)
    assert op.reference(arg0=np.ones(1)).tolist() == [-1]
    assert op.in_place == ()


def test_given_inputs_and_dims_replace_the_inferred_ones():
    spec = kv.tensors("a", values=(0, 1))
    op = kv.from_example(
        lambda x: x, (randn(3),), reference=lambda x: x, inputs={"x": spec}, dims={"a": {3, 4}}
    )
    assert (op.inputs, op.dims) == ({"x": spec}, {"a": (3, 4)})


@pytest.mark.parametrize(
    ("reference", "message"),
    [(lambda x: x @ x, "takes no call like the example"), (torch.rand_like, "is random")],
)
def test_an_unfit_reference_is_no_verdict(reference, message):
    with pytest.raises(kv.CannotCheck, match=message):
        kv.from_example(torch.relu, (randn(2, 3),), reference=reference).inputs  # noqa: B018


def test_bad_examples_are_refused():
    with pytest.raises(TypeError, match="a tuple of the arguments"):
        kv.from_example(torch.relu, randn(3))
    with pytest.raises(ValueError, match="parameters do not match"):
        kv.from_example(nn.Linear(2, 3), (randn(2),), reference=nn.Linear(2, 4))


@pytest.mark.parametrize(
    ("count", "size", "told"),
    [
        (1, 2**26, "a tensor has 67,108,864 elements"),
        (200, 2**12, "200 tensors of 819,200 elements"),
    ],
)
def test_a_reference_that_stays_too_large_is_refused(count, size, told):
    def total(layers):
        return sum(x.view(size).sum() for x in layers)

    with pytest.raises(kv.CannotCheck, match=f"{told}.* the limit"):
        inferred(total, [torch.empty(size)] * count)
