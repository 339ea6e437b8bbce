// Linked into nanobind's library, which makes all calls from upstream's
// bindings to Python. The linker sends those that can run Python code through
// here, for the reason that Threads.h gives.

#include "python/bindings/Threads.h"

#include <Python.h>

// NOLINTBEGIN(bugprone-reserved-identifier,bugprone-macro-parentheses)
#define WRAP(name, parameters, ...)                                            \
  extern "C" PyObject *__real_##name parameters;                               \
  extern "C" PyObject *__wrap_##name parameters {                              \
    return meshir::callPython(__real_##name, __VA_ARGS__);                     \
  }

WRAP(PyImport_Import, (PyObject * name), name)
WRAP(PyImport_ImportModule, (const char *name), name)
WRAP(PyObject_GetAttr, (PyObject * self, PyObject *name), self, name)
WRAP(PyObject_GetAttrString, (PyObject * self, const char *name), self, name)
WRAP(PyObject_Vectorcall,
     (PyObject * self, PyObject *const *values, size_t count, PyObject *names),
     self, values, count, names)
WRAP(PyObject_VectorcallMethod,
     (PyObject * name, PyObject *const *values, size_t count, PyObject *names),
     name, values, count, names)
// NOLINTEND(bugprone-reserved-identifier,bugprone-macro-parentheses)
