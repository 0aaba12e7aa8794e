#include <pybind11/pybind11.h>

namespace sna::bindings {
void register_tree(pybind11::module_& module);
void register_hierarchy(pybind11::module_& module);
void register_measurements(pybind11::module_& module);
void register_color(pybind11::module_& module);
void register_potts(pybind11::module_& module);
void register_multicut(pybind11::module_& module);
void register_affinities(pybind11::module_& module);
void register_correction(pybind11::module_& module);
void register_segmentation(pybind11::module_& module);
void register_appearance(pybind11::module_& module);
void register_blocks(pybind11::module_& module);
void register_unwrapping(pybind11::module_& module);
}  // namespace sna::bindings

PYBIND11_MODULE(_core, module) {
  module.doc() = "The engine behind napari_sna. Private: its signatures may change at any time.";
  // A class must be registered before the functions that use it, or the stub lacks its name.
  sna::bindings::register_tree(module);
  sna::bindings::register_hierarchy(module);
  sna::bindings::register_measurements(module);
  sna::bindings::register_color(module);
  sna::bindings::register_potts(module);
  sna::bindings::register_multicut(module);
  sna::bindings::register_affinities(module);
  sna::bindings::register_correction(module);
  sna::bindings::register_segmentation(module);
  sna::bindings::register_appearance(module);
  sna::bindings::register_blocks(module);
  sna::bindings::register_unwrapping(module);
}
