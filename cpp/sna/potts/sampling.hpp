// Options for optimizing the labels of one level.
#pragma once

#include <vector>

#include "sna/graph/graph.hpp"

namespace sna::potts {

enum class SamplerRule { gibbs, metropolis, hcf };

// The temperature of each sweep at one level.
using TemperatureSchedule = std::vector<float>;

// Geometric decay (equation 2.24 of the thesis), then sweeps at temperature 0, which leave no merge
// that raises the energy.
inline TemperatureSchedule make_temperature_schedule(float start, float decay, int annealing_sweeps,
                                                     int icm_sweeps) {
  TemperatureSchedule temperatures;
  for (int sweep = 0; sweep < annealing_sweeps; ++sweep, start *= decay)
    temperatures.push_back(start);
  temperatures.insert(temperatures.end(), icm_sweeps, 0);
  return temperatures;
}

struct SamplingOptions {
  SamplingOptions(TemperatureSchedule schedule = {}) : temperatures(std::move(schedule)) {}

  TemperatureSchedule temperatures;
  bool relative = true;  // Whether temperatures are multiples of beta, not energies.
  SamplerRule update = SamplerRule::gibbs;
  Node n_labels = 0;    // 0 for no limit.
  bool relabel = true;  // Whether to recolor each level if n_labels is set.
};

}  // namespace sna::potts
