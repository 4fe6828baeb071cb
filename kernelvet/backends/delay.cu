// Holds a stream up for a fixed time, so that work on any other stream overtakes it.
extern "C" __global__ void delay(long long cycles) {
  const long long start = clock64();
  while (clock64() - start < cycles) {
  }
}
