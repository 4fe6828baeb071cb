// Calls Python for C++ that may be unwinding from a Python exception, as a device guard's
// destructor is. That exception must be set aside, or the callback would fail on it.
using Word = unsigned long;

extern "C" {
int Py_IsInitialized();
int PyGILState_Ensure();
void PyGILState_Release(int);
void PyErr_Fetch(void**, void**, void**);
void PyErr_Restore(void*, void*, void*);
}

// More than any call takes. Those beyond its own are read from the caller's stack, and ignored.
#define WORDS(T) T a, T b, T c, T d, T e, T f, T g, T h, T i, T j, T k, T l

// The target comes in a floating-point register, so that each argument stays where it is.
extern "C" __attribute__((visibility("hidden"))) Word kernelvet_forward(double bits, WORDS(Word)) {
  Word (*target)(WORDS(Word));
  __builtin_memcpy(&target, &bits, sizeof target);
  if (!Py_IsInitialized()) return target(WORDS());
  const int state = PyGILState_Ensure();
  void *type, *value, *traceback;
  PyErr_Fetch(&type, &value, &traceback);
  const Word result = target(WORDS());
  PyErr_Restore(type, value, traceback);
  PyGILState_Release(state);
  return result;
}
