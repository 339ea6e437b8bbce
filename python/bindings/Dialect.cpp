// The dialect's attribute classes, and what the builders ask of C++.

#include "lib/CAPI/Dialect.h"
#include "lib/CAPI/Input.h"
#include "mlir/Bindings/Python/IRCore.h"
#include "python/bindings/Module.h"
#include "llvm/ADT/SmallVectorExtras.h"

namespace nb = nanobind;
using namespace nb::literals;
using namespace mlir::python::MLIR_BINDINGS_PYTHON_DOMAIN;

using Axes = std::vector<int16_t>;

static MeshirAxes view(const Axes &axes) { return {axes.data(), axes.size()}; }
static Axes copy(MeshirAxes axes) { return {axes.data, axes.data + axes.size}; }
static std::string copy(MlirStringRef text) { return {text.data, text.length}; }

[[noreturn]] static void raiseError(nb::handle message) {
  nb::object error = nb::module_::import_("meshir").attr("Error");
  PyErr_SetObject(error.ptr(), error(message).ptr());
  throw nb::python_error();
}

namespace {
/// An argument that is declared as `T`, and raises our `Error` if it is none.
template <typename T>
struct Checked {
  T get(const char *name, const char *expected) const {
    if (T value; nb::try_cast(object, value))
      return value;
    raiseError(
        nb::str("{} must be {}, not {!r}").format(name, expected, object));
  }

  nb::handle object;
};
} // namespace

template <typename T>
struct nb::detail::type_caster<Checked<T>> {
  NB_TYPE_CASTER(Checked<T>, make_caster<T>::Name)
  // NOLINTNEXTLINE(readability-identifier-naming)
  bool from_python(handle source, uint8_t, cleanup_list *) noexcept {
    value.object = source;
    return true;
  }
};

static constexpr const char *kAxes = "a list of 16-bit axis numbers";

namespace {
template <typename Derived, MlirTypeID (*TypeID)()>
struct MeshAttribute : PyConcreteAttribute<Derived> {
  using Concrete = PyConcreteAttribute<Derived>;
  using Concrete::Concrete;

  static constexpr auto getTypeIdFunction = TypeID;
  static bool isaFunction(MlirAttribute attr) {
    return mlirTypeIDEqual(mlirAttributeGetTypeID(attr), TypeID());
  }

  /// Calls a constructor of the C API, and raises the error that it emits.
  template <typename... Parameters, typename... Arguments>
  static Derived make(PyMlirContext &context,
                      MlirAttribute (*get)(MlirLocation, Parameters...),
                      Arguments... arguments) {
    PyMlirContext::ErrorCapture errors(context.getRef());
    MlirAttribute attr =
        get(mlirLocationUnknownGet(context.get()), arguments...);
    if (mlirAttributeIsNull(attr))
      raiseError(nb::cast(errors.take().at(0).message));
    return Derived(context.getRef(), attr);
  }
};

template <typename Derived, MlirTypeID (*TypeID)(),
          MlirAttribute (*Get)(MlirLocation, MlirStringRef),
          MlirStringRef (*GetValue)(MlirAttribute)>
struct EnumAttribute : MeshAttribute<Derived, TypeID> {
  using MeshAttribute<Derived, TypeID>::MeshAttribute;

  template <typename Class>
  static void bindDerived(Class &c) {
    c.def_static(
        "get",
        [](Checked<std::string> value, DefaultingPyMlirContext context) {
          return Derived::make(*context.get(), Get,
                               toMlirStringRef(value.get("value", "a name")));
        },
        "value"_a, "context"_a = nb::none(),
        "Takes the name that the IR uses.");
    c.def_prop_ro("value", [](Derived &self) { return copy(GetValue(self)); });
  }
};

struct PartialAttr
    : EnumAttribute<PartialAttr, meshirPartialAttrGetTypeID,
                    meshirPartialAttrGet, meshirPartialAttrGetValue> {
  using EnumAttribute::EnumAttribute;
  static constexpr const char *pyClassName = "PartialAttr";
};

struct ManualStateAttr
    : EnumAttribute<ManualStateAttr, meshirManualStateAttrGetTypeID,
                    meshirManualStateAttrGet, meshirManualStateAttrGetValue> {
  using EnumAttribute::EnumAttribute;
  static constexpr const char *pyClassName = "ManualStateAttr";
};

/// Makes a property out of a getter of the C API.
template <typename Attr, auto Getter>
auto property(Attr &self) {
  return copy(Getter(self));
}

struct ShardingAttr : MeshAttribute<ShardingAttr, meshirShardingAttrGetTypeID> {
  using MeshAttribute::MeshAttribute;
  static constexpr const char *pyClassName = "MeshShardingAttr";

  static ShardingAttr
  create(Checked<std::string> cluster, Checked<std::vector<Axes>> splitAxes,
         Checked<Axes> partialAxes, Checked<std::string> partialType,
         Checked<Axes> reducedAxes, DefaultingPyMlirContext context) {
    auto split = splitAxes.get("split_axes", "lists of 16-bit axis numbers");
    auto entries = llvm::map_to_vector(split, view);
    return make(*context.get(), meshirShardingAttrGet,
                toMlirStringRef(cluster.get("cluster", "a name")),
                entries.size(), entries.data(),
                view(partialAxes.get("partial_axes", kAxes)),
                toMlirStringRef(partialType.get("partial_type", "a name")),
                view(reducedAxes.get("reduced_axes", kAxes)));
  }

  static std::vector<Axes> getSplitAxes(ShardingAttr &self) {
    std::vector<Axes> entries(meshirShardingAttrGetNumEntries(self));
    for (auto [dim, axes] : llvm::enumerate(entries))
      axes = copy(meshirShardingAttrGetSplitAxes(self, dim));
    return entries;
  }

  static void bindDerived(ClassTy &c) {
    c.def_static("get", create, "cluster"_a, "split_axes"_a = nb::tuple(),
                 "partial_axes"_a = nb::tuple(), "partial_type"_a = "sum",
                 "reduced_axes"_a = nb::tuple(), "context"_a = nb::none(),
                 "Takes the cluster's name, and axes by number.");
    c.def_prop_ro("cluster",
                  property<ShardingAttr, meshirShardingAttrGetCluster>);
    c.def_prop_ro("split_axes", getSplitAxes);
    c.def_prop_ro("partial_axes",
                  property<ShardingAttr, meshirShardingAttrGetPartialAxes>);
    c.def_prop_ro("partial_type",
                  property<ShardingAttr, meshirShardingAttrGetPartialType>);
    c.def_prop_ro("reduced_axes",
                  property<ShardingAttr, meshirShardingAttrGetReducedAxes>);
  }
};

struct ManualTypeAttr
    : MeshAttribute<ManualTypeAttr, meshirManualTypeAttrGetTypeID> {
  using MeshAttribute::MeshAttribute;
  static constexpr const char *pyClassName = "ManualTypeAttr";

  static ManualTypeAttr create(Checked<Axes> varying, Checked<Axes> unreduced,
                               Checked<Axes> reduced,
                               DefaultingPyMlirContext context) {
    return make(*context.get(), meshirManualTypeAttrGet,
                view(varying.get("varying", kAxes)),
                view(unreduced.get("unreduced", kAxes)),
                view(reduced.get("reduced", kAxes)));
  }

  static void bindDerived(ClassTy &c) {
    c.def_static("get", create, "varying"_a = nb::tuple(),
                 "unreduced"_a = nb::tuple(), "reduced"_a = nb::tuple(),
                 "context"_a = nb::none(), "Takes axes by number.");
    c.def_prop_ro("varying",
                  property<ManualTypeAttr, meshirManualTypeAttrGetVarying>);
    c.def_prop_ro("unreduced",
                  property<ManualTypeAttr, meshirManualTypeAttrGetUnreduced>);
    c.def_prop_ro("reduced",
                  property<ManualTypeAttr, meshirManualTypeAttrGetReduced>);
  }
};
} // namespace

static nb::typed<nb::object, PyType>
inferCollectiveType(PyType &input, PyOperationBase &cluster, const Axes &axes,
                    int64_t cutDim, int64_t joinedDim) {
  MlirType type = meshirInferCollectiveType(input, cluster.getOperation().get(),
                                            view(axes), cutDim, joinedDim);
  return PyType(input.getContext(), type).maybeDownCast();
}

static nb::typed<nb::object, PyModule> readModule(PyMlirContext &context,
                                                  const nb::bytes &data,
                                                  const std::string &name,
                                                  const nb::bytes &meshOpt) {
  MlirModule module = meshirReadModule(
      context.get(), mlirStringRefCreate(data.c_str(), data.size()),
      toMlirStringRef(name),
      mlirStringRefCreate(meshOpt.c_str(), meshOpt.size()));
  if (mlirModuleIsNull(module))
    raiseError(nb::str("the input is not valid MLIR"));
  return PyModule::forModule(module).releaseObject();
}

static bool verifyAll(PyOperationBase &op) {
  return mlirLogicalResultIsSuccess(meshirVerifyAll(op.getOperation().get()));
}

static nb::bytes getFileName(PyLocation &loc) {
  if (!mlirLocationIsAFileLineColRange(loc))
    return nb::bytes("");
  MlirStringRef name =
      mlirIdentifierStr(mlirLocationFileLineColRangeGetFilename(loc));
  return nb::bytes(name.data, name.length);
}

void meshir::bindDialect(nb::module_ &m) {
  // Our classes derive from its `Attribute`.
  nb::module_::import_(MAKE_MLIR_PYTHON_QUALNAME("ir"));
  PartialAttr::bind(m);
  ManualStateAttr::bind(m);
  ShardingAttr::bind(m);
  ManualTypeAttr::bind(m);

  m.def("infer_collective_type", inferCollectiveType, "input"_a, "cluster"_a,
        "axes"_a, "cut_dim"_a = -1, "joined_dim"_a = -1,
        "The input with a dimension divided, and one multiplied, by the group "
        "size.");
  m.def("file_name", getFileName, "loc"_a,
        "Unlike `Location.filename`, this does not abort if it is not UTF-8.");
  m.def("read_module", readModule, "context"_a, "data"_a, "name"_a,
        "mesh_opt"_a, "Parses and verifies a user's text or bytecode.");
  m.def("verify_all", verifyAll, "op"_a,
        "Emits every independent error in the op.");
}
