"""The call that an op from `kv.from_example` makes, and PyTorch's objects, as expressions."""

import sys
from collections.abc import Mapping
from typing import Any

from kernelvet.export import runtime
from kernelvet.export.literals import Code
from kernelvet.export.namespace import Namespace
from kernelvet.frameworks import framework_named
from kernelvet.inference.invocation import Origin
from kernelvet.inference.modules import is_module
from kernelvet.inference.nesting import results_in
from kernelvet.model.dtypes import is_from_ml_dtypes
from kernelvet.model.errors import CannotCheck
from kernelvet.model.op import Op


def example_call(namespace: Namespace, op: Op, inputs: Mapping[str, Any], device: str) -> str:
    """For the op's results. It calls the user's own function, with none of kernelvet's wrappers."""
    origin: Origin = vars(op.function)["origin"]
    call = origin.invocation(inputs)
    if call.init is not None:
        callee = namespace.define(
            "model", f"{namespace.call(call.callee, *call.init)}.to({device!r})"
        )
    elif is_module(call.callee):
        callee = namespace.define("model", module_in(namespace, call.callee, has_values=False))
    if call.init is not None or is_module(call.callee):
        arguments = Code(callee), dict(call.parameters), tuple(call.args), dict(call.kwargs)
        made = namespace.call(Code("torch.func.functional_call"), *arguments)
    else:
        made = namespace.call(call.callee, *call.args, **call.kwargs)
    results = namespace.call(results_in, Code(made))
    if not origin.has_reference:
        given = Code(f"lambda tensors: {results}"), Code("tensors"), Code("to_numpy")
        return namespace.call(runtime.agrees_with_itself, *given, list(origin.wrt))
    if updated := " and ".join(f"x is not {inputs[name]}" for name in op.in_place):
        return f"[x for x in {results} if {updated}]"
    return results


def module_in(namespace: Namespace, module: Any, has_values: bool = True) -> str:
    """Without `has_values`, its parameters are empty, and a call must give them."""
    if module._forward_hooks or module._forward_pre_hooks:
        raise CannotCheck(f"cannot export a {type(module).__name__} that has hooks")
    plain = vars(sys.modules["torch"].nn.Module())
    attributes = {n: x for n, x in vars(module).items() if n not in plain or x is False}
    for name, parameter in module._parameters.items():
        empty = Code("torch.nn.Parameter(torch.empty(0))")
        attributes[name] = parameter if has_values or parameter is None else empty
    for name, child in module._modules.items():
        attributes[name] = None if child is None else Code(module_in(namespace, child, has_values))
    return namespace.call(runtime.torch_module, type(module), module._buffers, **attributes)


def tensor_in(namespace: Namespace, tensor: Any) -> str:
    values = framework_named("torch").to_numpy(tensor)
    exchangeable = values.astype("f") if is_from_ml_dtypes(values.dtype) else values
    made = f"torch.tensor({namespace.array(exchangeable)}, dtype={tensor.dtype})"
    made += ".cuda()" * tensor.is_cuda
    return f"torch.nn.Parameter({made})" if type(tensor).__name__ == "Parameter" else made
