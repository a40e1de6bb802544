"""Which definitions each file uses, as far as names and imports can tell.

Files and definitions go by number, in arrays: 5,000 files have about a million links.
"""

import os
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from .tags import PLAIN_WORD, Tags, keys_of

# A name with more definitions, such as `get`, points nowhere. The limit also keeps links linear.
_MOST_DEFINITIONS = 12
# How far a shared name is believed when its user does not import the file that defines it.
_KNOWS_ITS_FOLDER, _STRANGER, _IF_A_PLAIN_WORD = 0.4, 0.02, 0.1
_NAMED_BY_THEIR_FOLDER = ("__init__", "index", "mod")


class Links(NamedTuple):
    owners: np.ndarray  # the file of each definition
    users: np.ndarray  # of each link: the file that it starts from,
    targets: np.ndarray  # the definition that it leads to,
    weights: np.ndarray  # and how likely it is to be real


def links_among(files: Mapping[str, Tags]) -> Links:
    owners, defined = _unpacked([tags.defined for tags in files.values()])
    users, used = _unpacked([tags.used for tags in files.values()])
    uses, targets, rivals = _joined(used, defined)
    users = users[uses]
    beliefs = _beliefs(files, users, owners[targets], used[uses])
    return Links(owners, users, targets, beliefs / rivals)


def _unpacked(packed: list[bytes]) -> tuple[np.ndarray, np.ndarray]:
    """The file that each key comes from, and the keys."""
    files = np.repeat(np.arange(len(packed)), [len(keys) // 4 for keys in packed])
    return files, np.frombuffer(b"".join(packed), np.uint32)


def _joined(used: np.ndarray, defined: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each pair of a use and a definition with equal keys, and how many pairs that use is in."""
    by_key = np.argsort(defined, kind="stable")
    keys, starts, counts = np.unique(defined[by_key], return_index=True, return_counts=True)
    key = np.searchsorted(keys, used).clip(max=len(keys) - 1)
    matches = np.where((keys[key] == used) & (counts[key] <= _MOST_DEFINITIONS), counts[key], 0)
    uses = np.repeat(np.arange(len(used)), matches)
    nth = np.arange(len(uses)) - (np.cumsum(matches) - matches)[uses]
    return uses, by_key[starts[key[uses]] + nth], matches[uses]


def _beliefs(
    files: Mapping[str, Tags], users: np.ndarray, definers: np.ndarray, names: np.ndarray
) -> np.ndarray:
    importers, words = _unpacked([tags.imported for tags in files.values()])
    imports = np.sort(np.append(importers << 32 | words, np.iinfo(np.int64).max))

    def is_imported(word_of_each_file: Iterable[str]) -> np.ndarray:
        wanted = users << 32 | _keys(word_of_each_file)[definers]
        return imports[np.searchsorted(imports, wanted)] == wanted

    folders = list(map(os.path.dirname, files))
    folder_keys = _keys(folders)
    is_neighbour = folder_keys[users] == folder_keys[definers]
    knows_folder = is_neighbour | is_imported(map(os.path.basename, folders))
    guess = np.where(knows_folder, _KNOWS_ITS_FOLDER, _STRANGER)
    guess *= np.where(names & PLAIN_WORD, _IF_A_PLAIN_WORD, 1)
    return np.where(is_imported(map(_module, files)), 1, guess)


def _keys(names: Iterable[str]) -> np.ndarray:
    return np.frombuffer(keys_of(map(os.fsencode, names)), np.uint32)


def _module(path: str) -> str:
    """The word that stands for this file in an import."""
    folder, name = os.path.split(path)
    stem = name.partition(".")[0]
    is_folder = stem in _NAMED_BY_THEIR_FOLDER or name.endswith(".go")
    return os.path.basename(folder) if is_folder else stem
