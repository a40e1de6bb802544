"""PageRank: a definition matters if files that matter use it."""

from collections.abc import Collection, Iterator, Mapping

import numpy as np

from .links import Links, links_among
from .tags import Tags

_DAMPING = 0.5  # below the usual 0.85, at which rank pools in the utilities at the bottom
_ROUNDS = 10
_DOUBT = 3.0  # a weight that leads nowhere, so that a file's few weak links stay weak
_SHARE_OF_ITS_FILE = 0.1  # what unused definitions, such as entry points, have to go on


def ranked(files: Mapping[str, Tags], seeds: Collection[str]) -> Iterator[tuple[str, int]]:
    """Every definition, the best first, as its file and its position among that file's."""
    paths = list(files)
    if not any(tags.defined for tags in files.values()):
        return
    links = links_among(files)
    is_seed = np.array([path in seeds for path in paths])
    scores = _scores(links, is_seed)
    firsts = np.searchsorted(links.owners, links.owners)
    # Each further definition in a file counts for less, so that no file takes up the whole map.
    best_first = np.lexsort((-scores, links.owners))
    scores[best_first] /= np.sqrt(1 + np.arange(len(scores)) - firsts)
    for definition in np.argsort(-scores, kind="stable"):
        yield paths[links.owners[definition]], int(definition - firsts[definition])


def _scores(links: Links, is_seed: np.ndarray) -> np.ndarray:
    count = len(is_seed)
    owners = links.owners
    users = links.users
    definers = owners[links.targets]
    shares = links.weights / (np.bincount(users, links.weights, count) + _DOUBT)[users]
    rank = start = _starting_points(links, is_seed)
    for _ in range(_ROUNDS):
        passed = _DAMPING * np.bincount(definers, rank[users] * shares, count)
        rank = passed + (1 - passed.sum()) * start
    earned = np.bincount(links.targets, rank[users] * shares, len(owners))
    given = rank * np.where(is_seed, 1, _SHARE_OF_ITS_FILE)
    return earned + given[owners] / np.bincount(owners)[owners]


def _starting_points(links: Links, is_seed: np.ndarray) -> np.ndarray:
    """The seeds; then the files that use them, which no link from a seed would reach; then all."""
    to_seeds = links.weights * is_seed[links.owners[links.targets]]
    callers = np.bincount(links.users, to_seeds, len(is_seed))
    start = is_seed / max(is_seed.sum(), 1) + 0.5 * callers / (callers.sum() + _DOUBT)
    start += 0.01 / len(start)
    return start / start.sum()
