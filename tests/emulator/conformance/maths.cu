// The CUDA maths library. Each RESULT is one row of output: an expression, and how many ulps it
// may be from the true value, in single or double precision.

#define RESULT(expression, ulps) rows.put(expression)

template <typename T>
struct Rows {
  unsigned long long* next;

  __device__ void put(T value) {
    *reinterpret_cast<T*>(next) = value;
    next += gridDim.x * blockDim.x;
  }
};

template <typename T>
__device__ void common(Rows<T> rows, T x, T y) {
  RESULT(exp(x), 2);
  RESULT(exp2(x), 2);
  RESULT(expm1(x), 1);
  RESULT(log(x), 1);
  RESULT(log2(x), 1);
  RESULT(log1p(x), 1);
  RESULT(pow(x, y), 4);
  RESULT(sqrt(x), 0);
  RESULT(rsqrt(x), 2);
  RESULT(sin(x), 2);
  RESULT(cos(x), 2);
  RESULT(tanh(x), 2);
  RESULT(erf(x), 2);
  RESULT(atan2(x, y), 3);
  RESULT(fmod(x, y), 0);
  RESULT(round(x), 0);
}

template <typename T>
__device__ void rare(Rows<T> rows, T x, T y) {
  int whole;
  T part;
  RESULT(exp10(x), 2);
  RESULT(log10(x), 2);
  RESULT(cbrt(x), 1);
  RESULT(rcbrt(x), 1);
  RESULT(hypot(x, y), 3);
  RESULT(rhypot(x, y), 2);
  RESULT(norm3d(x, y, x), 3);
  RESULT(tan(x), 4);
  RESULT(sinpi(x), 2);
  RESULT(cospi(x), 2);
  RESULT(asin(x), 2);
  RESULT(acos(x), 2);
  RESULT(atan(x), 2);
  RESULT(sinh(x), 3);
  RESULT(cosh(x), 2);
  RESULT(asinh(x), 3);
  RESULT(acosh(x), 4);
  RESULT(atanh(x), 3);
  RESULT(erfc(x), 5);
  RESULT(erfcx(x), 4);
  RESULT(erfinv(x), 5);
  RESULT(erfcinv(x), 6);
  RESULT(normcdf(x), 5);
  RESULT(normcdfinv(x), 8);
  RESULT(lgamma(fabs(x)), 6);
  RESULT(tgamma(x), 10);
  RESULT(cyl_bessel_i0(x), 6);
  RESULT(cyl_bessel_i1(x), 6);
  RESULT(remainder(x, y), 0);
  RESULT(remquo(x, y, &whole), 0);
  RESULT(frexp(x, &whole), 0);
  RESULT(modf(x, &part), 0);
  RESULT(ldexp(x, int(fmin(fmax(y, T(-2000)), T(2000)))), 0);
  RESULT(logb(x), 0);
  RESULT(ilogb(x), 0);
  RESULT(nextafter(x, y), 0);
  RESULT(fdim(x, y), 0);
  RESULT(nearbyint(x), 0);
  RESULT(llrint(x), 0);
  RESULT(llround(x), 0);
}

template <typename T, void (*group)(Rows<T>, T, T)>
__global__ void sweep(const unsigned long long* inputs, unsigned long long* outputs, void*) {
  const int thread = blockIdx.x * blockDim.x + threadIdx.x;
  const T x = *reinterpret_cast<const T*>(inputs + thread);
  const T y = *reinterpret_cast<const T*>(inputs + thread + gridDim.x * blockDim.x);
  group({outputs + thread}, x, y);
}
