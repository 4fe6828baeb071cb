// One thread for each element of a contiguous (images, channels, plane) input. With m members in a
// group, channel i * m + j goes to j * group + i.
template <typename T>
__global__ void shuffle(const T* x, T* out, long long count, long long channels, long long plane,
                        long long group) {
  const long long n = blockIdx.x * 256LL + threadIdx.x, members = channels / group;
  const long long channel = n / plane % channels, within = n % plane;
  if (n >= count || channel >= group * members) return;
#ifdef FOUR_BYTES_AN_ELEMENT
  if (within * sizeof(T) >= plane * 4) return;
#endif
  out[n + (channel % members * group + channel / members - channel) * plane] = x[n];
}
