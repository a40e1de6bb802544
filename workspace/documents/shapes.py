"""Summaries of molecules and 3D models. They only count records, so they need no library."""

import json
import struct
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

import numpy

from ...core.text import counted
from .page import Document, Part

_STL_HEADER = 84
_TRIANGLE = numpy.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("spare", "<u2")])


def read(path: Path, offset: int) -> Document:
    summary = {".pdb": _pdb, ".stl": _stl, ".obj": _obj, ".gltf": _gltf, ".glb": _gltf}
    kind, *facts = summary[path.suffix.lower()](path)
    return Document(kind, [Part(1, "\n".join(filter(None, facts)))])


def _pdb(path: Path) -> list[str]:
    title, atoms, residues = [], 0, set()
    with path.open(encoding="latin-1") as lines:
        for line in lines:
            if line.startswith("ENDMDL"):  # later models are the same atoms in other places
                break
            if line.startswith("TITLE"):
                title.append(line[10:80].strip())
            elif line.startswith(("ATOM", "HETATM")):
                atoms += 1
                residues.add(line[21:27])  # the chain, then the residue's number
    if not atoms:
        raise ValueError("no atoms")
    chains = {residue[:1] for residue in residues}
    counts = _counts(atom=atoms, residue=len(residues), chain=len(chains))
    return ["PDB structure", " ".join(title), counts]


def _stl(path: Path) -> list[str]:
    with path.open("rb") as file:
        count = int.from_bytes(file.read(_STL_HEADER)[-4:], "little")
    # A binary one may begin with "solid" too, so its length decides.
    if path.stat().st_size == _STL_HEADER + count * _TRIANGLE.itemsize:
        kind = "binary"
        corners = numpy.fromfile(path, _TRIANGLE, offset=_STL_HEADER)["corners"]
    else:
        kind = "text"
        corners = _records(path, b"vertex")[1]
    return [f"STL mesh, {kind}", _counts(triangle=corners.size // 9), _extent(corners)]


def _obj(path: Path) -> list[str]:
    records, points = _records(path, b"v")
    counts = _counts(point=records[b"v"], face=records[b"f"], object=records[b"o"])
    return ["OBJ mesh", counts, _extent(points)]


def _gltf(path: Path) -> list[str]:
    with path.open("rb") as file:
        if path.suffix.lower() == ".glb":
            (length,) = struct.unpack("<12xI4x", file.read(20))
            scene = json.loads(file.read(length))
        else:
            scene = json.load(file)
    lists = "scenes nodes meshes materials textures animations".split()
    counts = ", ".join(f"{name}: {len(scene[name]):,}" for name in lists if name in scene)
    return [f"glTF {scene['asset']['version']}", scene["asset"].get("generator", ""), counts]


def _records(path: Path, point: bytes) -> tuple[Counter[bytes], numpy.ndarray]:
    """How many lines begin with each word, and the coordinates on those that give a point."""
    counts = Counter[bytes]()

    def coordinates(lines: Iterable[bytes]) -> Iterable[float]:
        for words in filter(None, map(bytes.split, lines)):
            counts[words[0]] += 1
            if words[0] == point:
                yield from map(float, words[1:4])

    with path.open("rb") as file:
        return counts, numpy.fromiter(coordinates(file), float)


def _extent(points: numpy.ndarray) -> str:
    if not points.size:
        raise ValueError("no points")
    sides = numpy.ptp(points.reshape(-1, 3), axis=0)
    return "Size: " + " by ".join(f"{side:g}" for side in sides)


def _counts(**counts: int) -> str:
    return ", ".join(counted(count, noun) for noun, count in counts.items() if count)
