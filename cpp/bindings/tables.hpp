// Conversion of records and edge lists to and from the rows of 2D NumPy arrays.
#pragma once

#include "bindings/common.hpp"
#include "sna/graph/edge_list.hpp"

namespace sna::bindings {

template <class Field, class Records>
Array<Field> to_table(Records records) {
  const Shape shape{py::ssize_t(records.size()), sizeof(*records.data()) / sizeof(Field)};
  return move_to_numpy<Field>(std::move(records), shape);
}

// Views the rows of `table` as records whose fields all have the type Field.
template <class Record, class Field>
std::span<const Record> view_records(const Array<Field>& table) {
  constexpr std::size_t kColumns = sizeof(Record) / sizeof(Field);
  require(table.ndim() == 2 && std::size_t(table.shape(1)) == kColumns,
          "table must have shape (n, " + std::to_string(kColumns) + ")");
  return {reinterpret_cast<const Record*>(table.data()), std::size_t(table.shape(0))};
}

template <class Record, class Field>
auto to_column(const std::vector<Record>& records, Field Record::* member) {
  std::vector<Field> values;
  for (const Record& record : records) values.push_back(record.*member);
  return to_numpy(std::move(values));
}

struct EdgeList {
  std::vector<NodePair> endpoints;
  std::vector<Boundary> edges;

  EdgeList() = default;
  EdgeList(Context& context, const Csr<Boundary>& graph) {
    for (Node u = 0; u < graph.size(); ++u, context.tick()) {
      graph.for_each_arc(u, [&](Node v, const Boundary& edge) {
        if (u < v) endpoints.emplace_back(u, v), edges.push_back(edge);
      });
    }
  }
};

// Validates that `endpoints` holds two nodes below `size` for each of `n_edges` edges.
inline std::span<const Node> validate_endpoints(const Array<Node>& endpoints, py::ssize_t n_edges,
                                                std::size_t size) {
  check_node_count(size);
  check_arc_count(endpoints.size());
  require(endpoints.size() == 2 * n_edges, "each edge must have two endpoints");
  require(std::ranges::all_of(view_array(endpoints), [&](Node u) { return u < size; }),
          "endpoints must be below the node count");
  return view_array(endpoints);
}

}  // namespace sna::bindings
