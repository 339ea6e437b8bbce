// Once the interpreter is exiting, Python ends any other thread that asks for
// the GIL, by unwinding its stack. C++ frames then abort the process, or touch
// objects without the GIL. So such a thread is put to sleep instead, as Python
// itself does from 3.14 on.

#ifndef MESHIR_PYTHON_BINDINGS_THREADS_H
#define MESHIR_PYTHON_BINDINGS_THREADS_H

#include <unistd.h>
#include <vector>

namespace meshir {

[[noreturn]] inline void sleepUntilExit() {
  while (true)
    pause();
}

/// Calls a function of Python's C API that may ask for the GIL.
template <typename Function, typename... Arguments>
auto callPython(Function function, Arguments... arguments) {
  try {
    return function(arguments...);
  } catch (...) {
    sleepUntilExit();
  }
}

/// A thread's open `with` blocks. A thread that is ended inside one has no GIL
/// to release them with, so they are leaked. MeshirKeepModulesAlive.cmake puts
/// this into upstream's bindings.
template <typename Entry>
struct ContextStack : std::vector<Entry> {
  ~ContextStack() {
    if (!this->empty())
      (new std::vector<Entry>)->swap(*this);
  }
};

} // namespace meshir

#endif // MESHIR_PYTHON_BINDINGS_THREADS_H
