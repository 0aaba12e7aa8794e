"""The process time of each command, compared with an equivalent script that uses a peer."""

import argparse
import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import PIL.Image
import scenes
import tifffile
from harness import make_mosaic, register_suite, time_call
from measurements import Row, Rows, make_duration, make_ratio

MIN_SPEEDUP = 2
# The side of the inputs, and their number. The third has ten times the pixels of the second.
SIZES = {"64²": (64, 1), "1024²": (1024, 1), "3240²": (3240, 1), "100 of 64²": (64, 100)}

OPENCV = """import cv2, glob, numpy as np
for path in glob.glob("photos/*"):
    image, out = cv2.imread(path), "out/" + path[7:]
    labels = cv2.ximgproc.segmentation.createGraphSegmentation(0.8, 500, 500).processImage(image)
    cv2.imwrite(out + ".tif", labels.astype("u2"))
"""
OPENCV_EXTRAS = """    sizes = np.bincount(flat := labels.ravel())
    columns = (*np.indices(labels.shape), *image.transpose(2, 0, 1))
    means = [np.bincount(flat, column.ravel()) / sizes for column in columns]
    np.savetxt(out + ".csv", np.column_stack([sizes, *means]), delimiter=",")
    step = -(-len(image) // 2048)
    image, labels = image[::step, ::step].copy(), labels[::step, ::step].astype("u2")
    image[cv2.morphologyEx(labels, cv2.MORPH_GRADIENT, np.ones((2, 2))) > 0] = 0, 235, 255
    cv2.imwrite(out + ".png", image)
"""
SKLEARN = """import cv2, glob, sklearn.cluster
for path in glob.glob("photos/*"):
    image = cv2.imread(path)
    means = sklearn.cluster.KMeans(8, random_state=0).fit(image.reshape(-1, 3).astype("f4"))
    cv2.imwrite("out/" + path[7:] + ".tif", means.labels_.reshape(image.shape[:2]).astype("u2"))
"""
NUMPY = """import cv2, glob, numpy as np
for path in glob.glob("photos/*"):
    image = cv2.imread(path).astype("f4")
    image /= np.linalg.norm(image, axis=2, keepdims=True) + 1e-9
    maxima = np.zeros(image.shape[:2], "f4")
    for colors, view in ((image, maxima), (image.swapaxes(0, 1), maxima.T)):
        distances = 1 - np.einsum("yxc,yxc->yx", colors[1:], colors[:-1]) ** 2
        for side in (view[1:], view[:-1]):
            np.maximum(side, distances, out=side)
    cv2.imwrite("out/" + path[7:] + ".tif", maxima)
"""
WHIRLWIND = """import glob, tifffile, whirlwind
for path in glob.glob("igrams/*"):
    phase, components = whirlwind.unwrap(tifffile.imread(path), tifffile.imread("cor.tif"), 8)
    tifffile.imwrite("out/" + path[7:], phase)
    tifffile.imwrite("out/components" + path[7:], components.astype("u2"))
"""
_PHASE = "igrams --corr cor.tif --nlooks 8"
# A peer's name and script, and the commands to compare with it. Some write more output than it.
PEERS = (
    ("OpenCV", OPENCV, ["segment photos", "grow-regions photos"]),
    ("OpenCV", OPENCV + OPENCV_EXTRAS, ["segment photos --preview --table --hierarchy"]),
    ("scikit-learn", SKLEARN, ["cluster photos -n 8", "cluster photos -n 8 --preview --table"]),
    ("NumPy", NUMPY, ["distance-map photos --kind angle"]),
    (
        "whirlwind",
        WHIRLWIND,
        [
            f"unwrap {_PHASE}",
            f"unwrap {_PHASE} --preview --confidence --hierarchy",
            f"dem {_PHASE} --height-of-ambiguity 50 --preview",
        ],
    ),
)


def write_inputs(args: argparse.Namespace, directory: Path, side: int, count: int) -> None:
    for name in ("photos", "igrams", "out"):
        (directory / name).mkdir()
    for i in range(count):
        seeded_args = argparse.Namespace(**vars(args) | {"seed": args.seed + i})
        PIL.Image.fromarray(make_mosaic(seeded_args, side)).save(
            directory / f"photos/{i}.jpg", quality=95
        )
        scene = scenes.simulate_deformation(seeded_args.seed, side)
        tifffile.imwrite(directory / f"igrams/{i}.tif", scene.igram)
    tifffile.imwrite(directory / "cor.tif", scene.coherence)


def time_python(directory: Path, *arguments: str) -> float:
    """Return the run time of Python with `arguments`, with cached bytecode as after an install."""
    environment = os.environ | {"PYTHONPYCACHEPREFIX": str(directory.parent / "bytecode")}
    environment.pop("PYTHONDONTWRITEBYTECODE", None)
    command = [sys.executable, *arguments]
    run = partial(subprocess.check_output, command, cwd=directory, env=environment)
    return time_call(run, repeats=2)[1]


@register_suite
def benchmark_commands(args: argparse.Namespace) -> Rows:
    """Each command from start to exit, compared with a script that uses a peer."""
    with tempfile.TemporaryDirectory() as root:
        directories = {name: Path(tempfile.mkdtemp(dir=root)) for name in SIZES}
        for name, directory in directories.items():
            write_inputs(args, directory, *SIZES[name])
        for peer, script, command_lines in PEERS:
            time_python(directories["64²"], "-c", script)  # Warm the bytecode cache.
            peer_seconds = {
                name: time_python(directory, "-c", script)
                for name, directory in directories.items()
            }
            for command_line in command_lines:
                command = f"-m napari_sna {command_line} -o out --overwrite".split()
                row: Row = {"Command": f"`sna {command_line}`", "Peer": peer}
                for name, directory in directories.items():
                    seconds = time_python(directory, *command)
                    row[name] = make_duration(seconds)
                    row[f"Speedup, {name}"] = make_ratio(
                        peer_seconds[name] / seconds, minimum=MIN_SPEEDUP
                    )
                yield row
