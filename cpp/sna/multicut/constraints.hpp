// Must-link and cannot-link constraints: edges with the costs +infinity and -infinity.
#pragma once

#include "sna/multicut/multicut.hpp"

namespace sna::multicut {

struct MustLinkGroups {
  Partition groups;  // Connected sets of nodes that must be in one region.
  // Empty if the constraints are feasible. Otherwise a cannot-link edge and the must-link edges
  // that join its endpoints, or a lifted must-link edge for which no path was found.
  std::vector<Node> conflict;
};

// With `connect_lifted`, groups also contain the least repulsive path for each lifted must-link
// edge.
MustLinkGroups group_must_links(Context& context, const Problem& problem, bool connect_lifted);

}  // namespace sna::multicut
