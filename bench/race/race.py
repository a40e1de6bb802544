"""Measures terminal coding agents side by side against the scripted model server.

    python bench/race/race.py [--peers piton,pi] [--workloads oneshot,long] [--json out.json]

It times the `piton` on PATH, or PITON_BIN, and installs missing peers into PEERS_DIR (./peers).
Linux only: everything runs in a network namespace that has nothing but loopback.
Rows whose label starts with "_" go to the JSON only.
"""

from __future__ import annotations

import argparse
import json
import os
import subprocess
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import median_low

import sandbox
from crash import crash_group, crash_screen, crash_tree
from interactive import interactive
from peers import PEERS, PEERS_DIR, Peer
from trial import TrialError
from wire import Json
from workloads import Options, long_run, noisy, one_shot, version

WORKLOADS: dict[str, Callable[[Peer, Options], Json]] = {
    "version": version,  # a
    "oneshot": one_shot,  # b, c
    "long": long_run,  # d, e
    "noisy": noisy,  # f
    "interactive": interactive,  # g
    "crash": crash_group,  # k
    "crash-tree": crash_tree,  # t
    "crash-screen": crash_screen,  # u
}
TIMED = ("version", "oneshot", "long", "interactive")

GOALS = [  # a row, the peer that it is a share of, if any, and the most that it may be
    ("e cost, k token-equivalents", "pi", 0.5),
    ("c first request, bytes", "", 7500),
    ("f bytes per result", "", 2200),
    ("d step overhead, last 20, ms", "pi", 1),
    ("g typing shows, s", "codex", 0.6),
    ("b launch to first request, s", "vibe", 0.7),
    ("d peak RSS, MB", "codex", 1),
    ("d disk growth, MB", "", 4),
]


def measure(peers: list[Peer], workloads: list[str], options: Options, rounds: int) -> Json:
    """The peers take turns, since a machine's speed drifts. Each figure is a median of rounds."""
    seen: dict[str, dict[str, list]] = {peer.name: defaultdict(list) for peer in peers}
    for name in workloads:
        for peer in peers * (rounds if name in TIMED else 1):
            for label, value in _one_round(peer, name, options).items():
                seen[peer.name][label].append(value)
    return {
        peer: {label: median_low(values) for label, values in row.items()}
        for peer, row in seen.items()
    }


def _one_round(peer: Peer, workload: str, options: Options) -> Json:
    if peer.command() is None:
        return {"version": "not installed"}
    print(f"{peer.name}: {workload}", file=sys.stderr, flush=True)
    try:
        return WORKLOADS[workload](peer, options) | {"_load average": os.getloadavg()[0]}
    except TrialError as error:
        print(f"  failed: {error}", file=sys.stderr)
        return {f"{workload} workload": "FAILED", f"_{workload} error": str(error)}


def _cell(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return (
            f"{value:,.0f}" if value >= 100 else f"{value:.1f}" if value >= 10 else f"{value:.2f}"
        )
    return f"{value:,}" if isinstance(value, int) else str(value)


def table(results: dict[str, Json]) -> str:
    labels = dict.fromkeys(k for row in results.values() for k in row if not k.startswith("_"))
    ordered = sorted(labels, key=lambda label: "" if label == "version" else label[0])
    rows = [["", *results]]
    rows += [
        [label, *(_cell(row.get(label, "-")) for row in results.values())] for label in ordered
    ]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in rows)


def goals(results: dict[str, Json]) -> Iterator[str]:
    for label, peer, most in GOALS:
        ours, theirs = (results.get(name, {}).get(label) for name in ("piton", peer))
        if ours is not None and (theirs or not peer):
            figure = ours / (theirs or 1)
            against = f" of {peer}" if peer else ""
            verdict = "met" if figure <= most else "MISSED"
            yield f"{verdict:7}{label[2:]}: {figure:,.2f}{against}, goal {most:,}"


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--peers", default="piton,pi,codex,vibe", help="default: %(default)s")
    usual = "oneshot,long,noisy,interactive,crash"
    parser.add_argument("--workloads", default=usual, help=f"of {', '.join(WORKLOADS)}")
    parser.add_argument("--rounds", type=int, default=7, help="of the timed workloads")
    parser.add_argument("--repeats", type=int, default=Options.repeats, help="launches in a round")
    parser.add_argument("--steps", type=int, default=Options.steps, help="of the long run")
    parser.add_argument("--timeout", type=float, default=Options.timeout, help="seconds per launch")
    parser.add_argument("--json", type=Path, help="also write the results here")
    args = parser.parse_args()
    peers, workloads = args.peers.split(","), args.workloads.split(",")
    if unknown := (set(peers) - set(PEERS)) | (set(workloads) - set(WORKLOADS)):
        parser.error(f"unknown: {', '.join(sorted(unknown))}")

    if missing := [name for name in peers if name != "piton" and not PEERS[name].command()]:
        install = ["sh", Path(__file__).with_name("install_peers.sh"), *missing]
        subprocess.run(install, env=os.environ | {"PEERS_DIR": str(PEERS_DIR)}, check=True)
    sandbox.isolate()
    options = Options(args.repeats, args.steps, args.timeout)
    results = measure([PEERS[name] for name in peers], workloads, options, args.rounds)
    if args.json:
        args.json.write_text(json.dumps(results, indent=1) + "\n")
    print(table(results), "", *goals(results), sep="\n")


if __name__ == "__main__":
    main()
