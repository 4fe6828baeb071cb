"""How a script says each step in each array library."""

from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Dialect:
    """Templates for `str.format`. `memory` is an array of bytes, and `host` is one of numpy's."""

    upload: str
    download: str
    view: str
    to_numpy: str
    bfloat16_to_numpy: str
    autograd: tuple[str, ...] = ()  # from `leaves` and `incoming` to `returned`
    side_stream: str = ""
    delay: str = ""
    synchronise: str = ""


_NUMPY = Dialect(
    upload="{host}",
    download="{memory}",
    view="{elements}({memory}, {dtype}, {shape}, {strides}, {offset})",
    to_numpy="np.asarray({array})",
    bfloat16_to_numpy="np.asarray({array})",
)

_CUPY = Dialect(
    upload="cupy.asarray({host})",
    download="{memory}.get()",
    view=(
        "cupy.lib.stride_tricks.as_strided("
        "{memory}.view({dtype})[{offset}:], {shape}, {byte_strides})"
    ),
    to_numpy="cupy.asnumpy({array})",
    bfloat16_to_numpy="cupy.asnumpy({array})",
    side_stream="cupy.cuda.Stream(non_blocking=True)",
    delay="cupy.RawKernel({delay_source}, 'delay')((1,), (1,), (np.int64(10**9),))",
    synchronise="cupy.cuda.Device().synchronize()",
)

_TORCH = Dialect(
    upload="torch.from_numpy({host})",
    download="{memory}.cpu().numpy()",
    view="{memory}.view(torch.{dtype_name}).as_strided({shape}, {strides}, {offset}).detach()",
    to_numpy="torch.as_tensor({array}).numpy(force=True)",
    bfloat16_to_numpy="{array}.float().numpy(force=True).astype(ml_dtypes.bfloat16)",
    autograd=(
        "for leaf in leaves:",
        "    leaf.requires_grad_()",
        "results = {call}",
        "results = results if isinstance(results, (tuple, list)) else [results]",
        "followed = [pair for pair in zip(results, incoming) if pair[0].requires_grad]",
        "results, incoming = zip(*followed)",
        "returned = torch.autograd.grad(results, leaves, incoming, materialize_grads=True)",
    ),
)

_PADDLE = Dialect(
    upload="{host}",
    download="{memory}",
    view="paddle.as_strided({paddle_elements}, {shape}, {strides}, {byte_offset})",
    to_numpy="{array}.numpy()",
    bfloat16_to_numpy="{array}.astype('float32').numpy().astype(ml_dtypes.bfloat16)",
    autograd=(
        "for leaf in leaves:",
        "    leaf.stop_gradient = False",
        "results = {call}",
        "results = results if isinstance(results, (tuple, list)) else [results]",
        "followed = [pair for pair in zip(results, incoming) if not pair[0].stop_gradient]",
        "results, incoming = zip(*followed)",
        "returned = paddle.grad(list(results), leaves, list(incoming))",
    ),
)

# By library, and by whether the script runs on a GPU.
DIALECTS = {
    ("numpy", False): _NUMPY,
    ("cupy", True): _CUPY,
    ("torch", False): _TORCH,
    ("torch", True): replace(
        _TORCH,
        upload="torch.from_numpy({host}).cuda()",
        side_stream="torch.cuda.stream(torch.cuda.Stream())",
        delay="torch.cuda._sleep(10**9)",
        synchronise="torch.cuda.synchronize()",
    ),
    ("paddle", False): _PADDLE,
    ("paddle", True): replace(_PADDLE, upload=_CUPY.upload, download=_CUPY.download),
}
