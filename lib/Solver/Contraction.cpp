#include "lib/Solver/Contraction.h"

#include "lib/Solver/Costs.h"
#include "llvm/ADT/DenseMap.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/Sequence.h"

#include <cmath>
#include <map>
#include <tuple>

using namespace mlir;
using namespace mlir::mesh;
using namespace mlir::mesh::solver;

using Costs = BudgetedProblem::Costs;
using Matrix = BudgetedProblem::Matrix;
using Labels = BudgetedProblem::Labels;
using Term = BudgetedProblem::Term;
using Image = Contraction::Image;

namespace {

/// Gathers variables into groups, each of which has the labels of its leader.
class Groups {
public:
  explicit Groups(const BudgetedProblem &problem) : problem(problem) {
    for (auto [v, costs] : llvm::enumerate(problem.getVariables())) {
      Image &image = images.emplace_back(Image{unsigned(v), {}});
      for (auto [label, cost] : llvm::enumerate(costs))
        if (!std::isinf(cost))
          image.labels.push_back(label);
      members.push_back({unsigned(v)});
    }
  }

  /// Drops the labels at `v` that `edge` allows with none across it, and joins
  /// the two groups if it allows each of the others with only one.
  void follow(const Term &edge, unsigned v);

  std::vector<Image> images;

private:
  /// Renumbers the labels of the group of `leader`.
  void select(unsigned leader, ArrayRef<unsigned> labels) {
    for (unsigned member : members[leader]) {
      Labels selected;
      for (unsigned label : labels)
        selected.push_back(images[member].labels[label]);
      images[member].labels = std::move(selected);
    }
  }

  const BudgetedProblem &problem;
  std::vector<SmallVector<unsigned, 1>> members;
};

/// Rewrites terms for the labels of the leaders. What was shared stays shared.
class TermMapper {
public:
  TermMapper(const BudgetedProblem &problem, ArrayRef<Image> images)
      : problem(problem), images(images) {
    for (const Image &image : images)
      labels.push_back(&distinct.try_emplace(image.labels).first->first);
  }

  Term map(const Term &term);

private:
  const BudgetedProblem &problem;
  ArrayRef<Image> images;
  std::map<Labels, bool> distinct;
  std::vector<const Labels *> labels;
  DenseMap<
      std::tuple<const Costs *, size_t, const Labels *, const Labels *, int>,
      Matrix>
      known;
};

} // namespace

void Groups::follow(const Term &edge, unsigned v) {
  const Image &mine = images[v], &theirs = images[edge.getOther(v)];
  unsigned leader = mine.leader, follower = theirs.leader;
  size_t myStride = problem.getVariables()[edge.column].size(), theirStride = 1;
  if (v != edge.row)
    std::swap(myStride, theirStride);
  auto isAllowed = [&](unsigned i, unsigned j) {
    return (leader != follower || i == j) &&
           !std::isinf((*edge.values)[mine.labels[i] * myStride +
                                      theirs.labels[j] * theirStride]);
  };

  Labels kept, partners;
  bool isForced = leader != follower;
  for (unsigned i : llvm::seq(mine.labels.size())) {
    unsigned count = 0;
    for (unsigned j = 0; j < theirs.labels.size() && count < 1u + isForced; ++j)
      if (isAllowed(i, j) && count++ == 0) {
        kept.push_back(i);
        partners.push_back(j);
      }
    isForced &= count < 2;
  }
  if (kept.size() < mine.labels.size())
    select(leader, kept);
  // A variable with one label follows anybody, and costs nothing where it is.
  if (!isForced || theirs.labels.size() < 2)
    return;

  // Now both have the same labels, so the smaller group can be the one to move.
  select(follower, partners);
  if (members[follower].size() > members[leader].size())
    std::swap(leader, follower);
  for (unsigned member : members[follower])
    images[member].leader = leader;
  members[leader].append(members[follower]);
  members[follower].clear();
}

/// An edge comes out with its lower variable first, so that it can be added to
/// the others between the same two.
Term TermMapper::map(const Term &term) {
  unsigned row = term.row, column = term.column;
  size_t width = term.isUnary() ? 0 : problem.getVariables()[column].size();
  size_t rowStride = width, columnStride = 1;
  int order = (images[row].leader > images[column].leader) -
              (images[row].leader < images[column].leader);
  Matrix &matrix =
      known[{term.values.get(), width, labels[row], labels[column], order}];
  if (order > 0) {
    std::swap(row, column);
    std::swap(rowStride, columnStride);
  }
  if (!matrix) {
    ArrayRef<unsigned> rows = *labels[row], columns = *labels[column];
    Costs values;
    values.reserve(order ? rows.size() * columns.size() : rows.size());
    for (auto [i, label] : llvm::enumerate(rows))
      for (unsigned other : order ? columns : columns.slice(i, 1))
        values.push_back(
            (*term.values)[label * rowStride + other * columnStride]);
    matrix = std::make_shared<Costs>(std::move(values));
  }
  return {images[row].leader, images[column].leader, matrix};
}

static bool forbidsAnything(const BudgetedProblem &problem) {
  auto hasForbidden = [](const Costs &costs) {
    return llvm::is_contained(costs, PairwiseProblem::kForbidden);
  };
  llvm::SmallDenseMap<const Costs *, bool> seen;
  return llvm::any_of(problem.getVariables(), hasForbidden) ||
         llvm::any_of(problem.getEdges(), [&](const Term &edge) {
           return seen.try_emplace(edge.values.get()).second &&
                  hasForbidden(*edge.values);
         });
}

std::optional<Contraction> Contraction::find(const BudgetedProblem &original) {
  if (!forbidsAnything(original))
    return std::nullopt;
  Groups groups(original);
  for (const Term &edge : original.getEdges()) {
    groups.follow(edge, edge.row);
    groups.follow(edge, edge.column);
  }

  size_t before = 0, after = 0;
  for (auto [v, image] : llvm::enumerate(groups.images)) {
    if (image.labels.empty())
      return std::nullopt;
    before += original.getVariables()[v].size();
    after += image.leader == v ? image.labels.size() : 0;
  }
  if (after >= before - before / 64)
    return std::nullopt;
  return Contraction(original, std::move(groups.images));
}

Contraction::Contraction(const BudgetedProblem &original,
                         std::vector<Image> found)
    : images(std::move(found)) {
  std::vector<Costs> variables;
  std::vector<unsigned> numbers(images.size());
  for (auto [v, image] : llvm::enumerate(images)) {
    numbers[v] = variables.size();
    if (image.leader == v)
      variables.emplace_back(image.labels.size());
  }
  for (auto [image, costs] : llvm::zip_equal(images, original.getVariables())) {
    image.leader = numbers[image.leader];
    for (auto [sum, label] :
         llvm::zip_equal(variables[image.leader], image.labels))
      sum += costs[label];
  }

  TermMapper mapper(original, images);
  llvm::MapVector<std::pair<unsigned, unsigned>, Matrix> edges;
  for (const Term &edge : original.getEdges()) {
    auto [row, column, values] = mapper.map(edge);
    // With one label at an end, it is a cost of the other.
    if (row == column || variables[column].size() == 1) {
      add(variables[row], *values);
    } else if (variables[row].size() == 1) {
      add(variables[column], *values);
    } else if (auto [entry, isNew] = edges.insert({{row, column}, values});
               !isNew) {
      auto sum = std::make_shared<Costs>(*values);
      add(*sum, *entry->second);
      entry->second = std::move(sum);
    }
  }

  for (Costs &costs : variables)
    problem.addVariable(std::move(costs));
  for (auto &[ends, values] : edges)
    problem.addEdge(ends.first, ends.second, std::move(values));
  for (const BudgetedProblem::Usage &usage : original.getUsages()) {
    auto [row, column, bytes] = mapper.map(usage);
    problem.addUsage(row, column, std::move(bytes), usage.live);
  }
}

Labels Contraction::expand(ArrayRef<unsigned> labels) const {
  Labels expanded;
  for (const Image &image : images)
    expanded.push_back(image.labels[labels[image.leader]]);
  return expanded;
}
