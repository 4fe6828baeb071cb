// Calls any function by the System V convention for x86-64, and stops a C++ exception from
// unwinding into Python. calling.py fills the frame.
#include <cstdint>
#include <cstdio>
#include <exception>

struct Stack {
  uint64_t words[4096];  // as much as a kernel's parameters can take
};

struct Result {  // returned in rax and xmm0
  uint64_t integer;
  double real;
};

using u64 = uint64_t;

struct Frame {
  Result (*function)(u64, u64, u64, u64, u64, u64, double, double, double, double, double, double,
                     double, double, Stack);
  u64 integers[6];
  double reals[8];
  Stack stack;
  Result result;
  char exception[1024];
};

// A callee ignores the registers and the stack that it has no parameters for.
extern "C" bool kernelvet_call(Frame* frame) {
  const u64* i = frame->integers;
  const double* r = frame->reals;
  const struct Flush {  // a worker ends without flushing
    ~Flush() { fflush(stdout); }
  } flush;
  try {
    frame->result = frame->function(i[0], i[1], i[2], i[3], i[4], i[5], r[0], r[1], r[2], r[3],
                                    r[4], r[5], r[6], r[7], frame->stack);
    return true;
  } catch (const std::exception& error) {
    snprintf(frame->exception, sizeof(frame->exception), "%s", error.what());
  } catch (...) {
    snprintf(frame->exception, sizeof(frame->exception), "a C++ exception of an unknown type");
  }
  return false;
}
