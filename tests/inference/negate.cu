extern "C" __global__ void negate(const float* x, float* out) { out[blockIdx.x] = -x[blockIdx.x]; }
