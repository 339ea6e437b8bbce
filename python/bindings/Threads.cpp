#include "python/bindings/Threads.h"

#include "lib/CAPI/Runtime.h"
#include "python/bindings/Module.h"

namespace nb = nanobind;
using namespace nb::literals;

static nb::object callIsolated(const nb::callable &function) {
  struct Job {
    PyObject *function, *result;
  } job{function.ptr(), nullptr};
  auto run = [](void *data) {
    auto *job = static_cast<Job *>(data);
    job->result = meshir::callPython(PyObject_CallNoArgs, job->function);
  };
  if (!meshirRunIsolated(run, &job))
    throw std::bad_alloc();
  if (!job.result)
    throw nb::python_error();
  return nb::steal(job.result);
}

void meshir::bindThreads(nb::module_ &m) {
  m.def("call_isolated", callIsolated, "function"_a,
        "Calls it with an ample stack and the default floating-point mode.");

  // Any allocation can run a finalizer. If a binding is unwound from there,
  // nanobind asks the translators about an exception that is not one of C++.
  nb::register_exception_translator(
      [](const std::exception_ptr &exception, void *) {
        if (!exception)
          sleepUntilExit();
        std::rethrow_exception(exception);
      });
}
