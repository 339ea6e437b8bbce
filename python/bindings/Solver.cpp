#include "lib/CAPI/Solver.h"
#include "mlir/Bindings/Python/Nanobind.h"
#include "python/bindings/Module.h"

#include <algorithm>
#include <cmath>
#include <stdexcept>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

namespace nb = nanobind;
using namespace nb::literals;

using Table = nb::ndarray<const double, nb::ndim<1>, nb::c_contig>;
using Variable = std::tuple<size_t, size_t, std::pair<int64_t, int64_t>>;
using Edge = std::pair<std::pair<size_t, size_t>, size_t>;

static void require(bool holds, const char *kind, size_t index,
                    const char *what) {
  if (!holds)
    throw std::invalid_argument(kind + (" " + std::to_string(index)) + " " +
                                what);
}

static std::tuple<std::vector<unsigned>, double, double>
solveBudgeted(const std::vector<Table> &arrays,
              const std::vector<Variable> &givenVariables,
              const std::vector<Edge> &givenEdges, double limit,
              double seconds) {
  if (std::isnan(limit) || std::isnan(seconds))
    throw std::invalid_argument("the limit and the seconds must be numbers");
  std::vector<MeshirTable> tables;
  for (const Table &array : arrays) {
    if (!std::all_of(array.data(), array.data() + array.size(),
                     [](double entry) { return entry > -INFINITY; }))
      throw std::invalid_argument("a table holds nan or -inf");
    tables.push_back({array.data(), array.size()});
  }
  auto getSize = [&](size_t place) {
    return place < tables.size() ? tables[place].size : 0;
  };

  std::vector<MeshirVariable> variables;
  for (auto [costs, bytes, live] : givenVariables) {
    size_t v = variables.size();
    require(getSize(costs), "variable", v, "has no labels");
    require(getSize(bytes) == getSize(costs) &&
                std::none_of(tables[bytes].data,
                             tables[bytes].data + getSize(bytes),
                             [](double entry) { return std::isinf(entry); }),
            "variable", v, "needs a finite usage for each cost");
    variables.push_back({costs, bytes, live.first, live.second});
  }

  std::vector<MeshirEdge> edges;
  for (auto [ends, costs] : givenEdges) {
    auto [row, column] = ends;
    require(row != column && std::max(row, column) < variables.size(), "edge",
            edges.size(), "must join two different variables");
    require(getSize(costs) == getSize(variables[row].costs) *
                                  getSize(variables[column].costs),
            "edge", edges.size(), "needs a cost for each pair of labels");
    edges.push_back({row, column, costs});
  }

  std::vector<unsigned> labels(variables.size());
  double cost, peak;
  meshirSolveBudgeted({tables.data(), variables.data(), edges.data(),
                       tables.size(), variables.size(), edges.size(), limit},
                      seconds, labels.data(), &cost, &peak);
  return {labels, cost, peak};
}

void meshir::bindSolver(nb::module_ &m) {
  m.def("solve_budgeted", solveBudgeted, "tables"_a, "variables"_a, "edges"_a,
        "limit"_a, "seconds"_a,
        "Labels, their cost and their peak. A variable is (costs, bytes, "
        "(begin, end)) and an edge ((row, column), costs), where costs and "
        "bytes are places in `tables`.");
}
