#include "sna/multicut/multicut.hpp"
#include "sna/multicut/search.hpp"

namespace sna::multicut {

potts::Labeling solve_graph(Context& context, const Csr<potts::LiftedCost>& graph, bool thorough,
                            std::uint64_t seed) {
  return search::solve(context, graph, thorough, seed);
}

}  // namespace sna::multicut
