import kernelvet as kv

KERNEL = kv.Kernel("__global__ void k(const float* x, float* out) {\n  *out = x[1];\n}", "k")


@kv.op(reference=lambda x: x, inputs={"x": kv.tensors("1")})
def reads_too_far(x, out):
    KERNEL(1, 1, (x, out))
