"""Conversion between the PyTorch network and ONNX files."""

import logging
import warnings

import onnx
import torch

from napari_sna.objects.conventions import DIAMETER_KEY, FORMAT_KEY, FORMAT_VERSION, INPUT_MULTIPLE
from napari_sna.objects.training.network import Network


def export_network(network: Network, diameter: float | None) -> bytes:
    """Return an ONNX model for any input size. `diameter` replaces the network's own estimate."""
    network = network.cpu().to(memory_format=torch.contiguous_format)
    count = torch.export.Dim("count")
    height, width = (INPUT_MULTIPLE * torch.export.Dim(name) for name in ("rows", "columns"))
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            network.eval(),
            (torch.zeros(2, 1, 8 * INPUT_MULTIPLE, 9 * INPUT_MULTIPLE), torch.zeros(2, 1, 1, 1)),
            output_names=["pixel_logits", "diameter_logits"],
            dynamic_shapes=({0: count, 2: height, 3: width}, {0: count}),
            opset_version=18,
            optimize=False,  # It would merge equal weights, which are then missing by name.
            verbose=False,
        )
    assert program is not None
    model = program.model_proto
    for part in (model.graph, *model.graph.node, *model.graph.input, *model.graph.initializer):
        del part.metadata_props[:]  # They hold stack traces, with this machine's paths.
    del model.graph.value_info[:]
    properties = {FORMAT_KEY: str(FORMAT_VERSION)} | (
        {DIAMETER_KEY: str(diameter)} if diameter else {}
    )
    onnx.helper.set_model_props(model, properties)
    return bytes(model.SerializeToString())


def import_network(content: bytes) -> Network:
    """Return the network with the weights of a model that `export_network` wrote."""
    initializers = onnx.load_from_string(content).graph.initializer
    weights = {each.name: torch.tensor(onnx.numpy_helper.to_array(each)) for each in initializers}
    network = Network()
    network.load_state_dict({name: weights[name] for name in network.state_dict()})
    return network
