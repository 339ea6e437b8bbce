#include "lib/CAPI/Manual.h"
#include "mlir/Bindings/Python/NanobindAdaptors.h"
#include "python/bindings/Module.h"

namespace nb = nanobind;
using namespace nb::literals;

namespace {
class Tracker {
public:
  explicit Tracker(int16_t axis) : handle(meshirManualTrackerCreate(axis)) {}
  Tracker(const Tracker &) = delete;
  Tracker &operator=(const Tracker &) = delete;
  ~Tracker() { meshirManualTrackerDestroy(handle); }

  void assume(MlirValue value, MeshirManualState state) {
    meshirManualTrackerAssume(handle, value, state);
  }
  MeshirManualState get(MlirValue value) {
    return meshirManualTrackerGet(handle, value);
  }
  void forget(MlirOperation op) { meshirManualTrackerForget(handle, op); }

private:
  MeshirManualTracker handle;
};
} // namespace

void meshir::bindManual(nb::module_ &m) {
  nb::enum_<MeshirManualState>(m, "ManualState", nb::is_arithmetic())
      .value("ZERO", MeshirManualZero)
      .value("INVARIANT", MeshirManualInvariant)
      .value("REDUCED", MeshirManualReduced)
      .value("VARYING", MeshirManualVarying)
      .value("UNREDUCED", MeshirManualUnreduced);
  nb::class_<Tracker>(m, "ManualTracker",
                      "The states of values along one axis, during a trace.")
      .def(nb::init<int16_t>(), "axis"_a)
      .def("assume", &Tracker::assume, "value"_a, "state"_a)
      .def("get", &Tracker::get, "value"_a)
      .def("forget", &Tracker::forget, "op"_a);
}
