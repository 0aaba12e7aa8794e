// Moves region boundaries, pixel by pixel, to where the color changes.
#pragma once

#include <vector>

#include "sna/segmentation/appearance/gradient.hpp"

namespace sna::segmentation::appearance {

// `region_lookup` maps each label of `base` to its region, and `features` starts at label 1. Pixels
// move between superpixels of different regions. Every superpixel, and every region of a level
// nested with these regions, stays connected, and no region shrinks below `min_size`. No pixel
// moves between superpixels whose colors differ by less than `min_step`.
void refine_contours(Context& context, const Lattice& lattice, const ColorSource& source,
                     std::span<const RegionFeatures> features, std::span<const Node> region_lookup,
                     float noise, float min_step, double min_size, Node* base);

// Renumbers the labels of `base` in raster order. Returns the new label for each old label.
std::vector<Node> renumber_labels(Context& context, std::span<Node> base, Node n_labels);

}  // namespace sna::segmentation::appearance
