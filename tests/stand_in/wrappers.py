"""PyTorch wrappers of one right kernel. The tests hold for both builds of PyTorch."""

import copy
import pickle
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import torch
import torch.nn.functional as functional

import kernelvet as kv

TWICE = kv.Kernel(Path(__file__).with_name("twice.cu"), "twice")
HAS_GPU = torch.cuda.is_available()
DEVICE = "cuda" if HAS_GPU else "cpu"
DRAWN = torch.rand(1, device=DEVICE)  # another in each process


def declare(reference=lambda x: 2 * x, **options):
    inputs = {"x": kv.tensors("n", layouts="contiguous")}
    options |= {"dims": {"n": (2, 40)}, "framework": "torch", "index_bits": 32}
    return kv.op(reference=reference, inputs=inputs, **options)


doubles = declare()


def twice(x, out=None, missed=0):
    out = torch.empty_like(x) if out is None else out
    assert x.is_cuda
    TWICE(1, 64, (x, out, len(x) - missed))
    return out


@doubles
def allocates_in_every_way(x, empty=torch.empty):
    n = len(x)
    with ThreadPoolExecutor(1) as pool:
        on_another_thread = pool.submit(torch.ones, n, device=0).result()
    torch.cuda.synchronize()
    with torch.device(x.device):
        by_default = torch.empty(n)
    for out in (
        by_default,
        empty(n, device="cuda"),
        torch.zeros(n, device=torch.cuda.current_device()),
        torch.zeros_like(x.cpu(), device=x.device),
        torch.tensor([0.0] * n, device="cuda"),
        torch.as_tensor(x.cpu().numpy(), device=x.device),
        torch.ones(n).cuda(),
        torch.ones(n).to(x),
        torch.ones(n).type_as(x),
        torch.ones(n, dtype=torch.half).to("cuda", torch.float32, non_blocking=True),
        torch.empty(0, device="cuda").resize_(n),
        torch.add(x, 1, out=x.new_empty(0)),
        copy.deepcopy(torch.nn.Linear(1, n).cuda()).bias.detach(),
        functional.one_hot(torch.arange(n, device="cuda"))[0].float(),
        x.new_tensor(x.tolist()),
        x[torch.arange(n)],
        x * torch.tensor(3.0),
        copy.deepcopy(x),
        pickle.loads(pickle.dumps(x.clone())),
        on_another_thread,
    ):
        assert (out.device, out.is_cuda, out.is_cpu) == (torch.device("cuda", 0), True, False)
        assert torch.equal(twice(x, out).nan_to_num(), (2 * x).nan_to_num())
    assert x.cuda() is x.to("cuda") is x
    assert x.cpu().device.type == torch.empty(1).device.type == "cpu"
    return out


@doubles
def asks_about_the_gpu(x):
    assert torch.cuda.device_count() == 1
    assert torch.accelerator.is_available()
    assert torch.cuda.get_device_capability(x.device) >= (8, 0)
    assert torch.cuda.is_bf16_supported()
    assert "tensor(" in repr(x)
    side = torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.device(x.device), torch.cuda.stream(side), torch.inference_mode():
        copied = x.reshape(1, -1).contiguous()[0].clone()
    torch.cuda.synchronize()
    return twice(copied)


@doubles
def fills_new_memory_in_parts(x):
    staged = torch.empty_like(x)
    staged[::2], staged[1::2] = x[::2], x[1::2]
    return twice(staged)


@doubles
def resizes_a_storage(x):
    staged = twice(x)
    staged.untyped_storage().resize_(0).resize_(x.nbytes)  # as sharded training does
    staged.copy_(x).untyped_storage().resize_(4096)
    return twice(staged)


@doubles
def overruns_a_shrunk_storage(x):
    staged = x.clone()
    staged.untyped_storage().resize_(x.nbytes - 4)
    return twice(staged)


@doubles
def stages_in_pinned_memory(x):
    return twice(x.cpu().pin_memory().to("cuda", non_blocking=True))


@declare(backward="autograd")
def differentiates_through_the_host(x):
    return 2 * x.cpu().cuda() + 0 * twice(x.detach()).nan_to_num(0, 0, 0)


@declare(lambda x: 2 * DRAWN.cpu().numpy())
def uses_a_tensor_from_its_import(x):
    return twice(DRAWN)


@doubles
def calls_an_array_function(x):
    return twice(kv.ops.strided_copy(x))


library = torch.library.Library("stand_in_tests", "FRAGMENT")
library.define("twice(Tensor x, int missed) -> Tensor")
library.impl("twice", lambda x, missed: twice(x, missed=missed), "CUDA")
library.impl("twice", lambda x, missed: 2 * x, "CPU")
library.define("on_cpu(Tensor x) -> Tensor")
library.impl("on_cpu", lambda x: 2 * x, "CPU")

calls_a_custom_op = doubles(lambda x: torch.ops.stand_in_tests.twice(x, 0))
calls_a_wrong_custom_op = doubles(lambda x: torch.ops.stand_in_tests.twice(x, 1))

falls_back_by_tensor = doubles(lambda x: twice(x, missed=1) if x.is_cuda else 2 * x)
falls_back_by_import = doubles(lambda x: twice(x, missed=1) if HAS_GPU else 2 * x)
falls_back_before_hopper = doubles(
    lambda x: twice(x, missed=1) if torch.cuda.get_device_capability() >= (9, 0) else 2 * x
)
passes_a_cpu_tensor = doubles(lambda x: twice(x, torch.empty(len(x))))
mixes_devices = doubles(lambda x: twice(x + torch.zeros(len(x))) if x.is_cuda else 2 * x)
overruns_its_own_tensor = doubles(lambda x: twice(x, x.new_empty(len(x) - 1)))


@doubles
def reads_half_filled_memory(x):
    staged = torch.empty_like(x)
    staged[::2] = x[::2]
    return twice(staged)


@doubles
def falls_back_on_any_error(x):
    try:
        return twice(x, x.new_empty(1))
    except Exception:
        return 2 * x


@doubles
def captures_a_graph(x):
    with torch.cuda.graph(torch.cuda.CUDAGraph()):
        return twice(x)


plain = doubles(lambda x: x + x)
plain_and_wrong = doubles(lambda x: x + x + 1)
through_numpy = doubles(lambda x: torch.from_numpy(2 * x.numpy()))
with_a_cpu_constant = doubles(lambda x: x * torch.full((len(x),), 2.0))
custom_op_for_the_cpu = doubles(lambda x: torch.ops.stand_in_tests.on_cpu(x))
