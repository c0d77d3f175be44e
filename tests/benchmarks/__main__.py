"""Time dynamop and its peers in turns, and print medians and ratios as Markdown.

python -m tests.benchmarks [GROUP…] [--only TEXT] [--runs N]
"""

import argparse
import fnmatch
import statistics
import tempfile
from pathlib import Path

from tests.benchmarks import screen
from tests.benchmarks.cases import GROUPS, INPUTS
from tests.benchmarks.harness import ROOT, Server, Timing, install_peers


def _items_in(path):
    if path.suffix == ".parquet":
        import pyarrow.parquet

        return pyarrow.parquet.read_metadata(path).num_rows
    if path.suffix == ".count":
        return int(path.read_text())
    with path.open("rb") as file:
        return sum(b"ORDER#" in line or line.strip().isdigit() for line in file)


def _checked_run(server, command, case, items):
    server.reset()
    if case.prepare and command is case.ours:
        server.time(case.prepare)
    timing = server.time(command)
    if case.check.startswith("out"):
        (path,) = server.folder.glob(case.check)
        arrived = _items_in(path)
    else:
        arrived = sum(
            count for name, count in server.take_stats().items() if fnmatch.fnmatch(name, case.check)
        )
    assert arrived == items, f"{command}: {arrived:,} of {items:,} items arrived"
    return timing


def _median(timings):
    return Timing(*map(statistics.median, zip(*timings, strict=True)))


def _row(server, group, case, runs):
    for name, command in INPUTS.items():
        if name in f"{case.ours} {case.peer}".split() and not (server.folder / name).exists():
            server.time(command)
    ours, theirs = [], []
    for _ in range(min(runs, group.most_runs)):
        ours.append(_checked_run(server, case.ours, case, group.items))
        if case.peer:
            theirs.append(_checked_run(server, case.peer, case, group.items))
    ours, compared = _median(ours), ["", "", ""]
    if theirs:
        ratio = _median(theirs).seconds / ours.seconds
        goal = "" if case.goal is None else f"{case.goal:g}x" + (", missed" if ratio < case.goal else "")
        peer = next(word for word in case.peer.split() if word != "seq" and word.isidentifier()).removesuffix(
            "_peer"
        )
        compared = [f"{_median(theirs).seconds:.2f} ({peer})", f"{ratio:.2f}x", goal]
    cpu = f"{ours.cpu_seconds / group.items * 1e6:,.0f}"
    return [case.name, f"{ours.seconds:.2f}", *compared, cpu, f"{ours.megabytes:.0f}"]


def _print_row(cells):
    print(f"| {' | '.join(cells)} |", flush=True)


def main():
    names = [*(group.name for group in GROUPS), "screen"]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("groups", nargs="*", help=f"default: all of {' '.join(names)}")
    parser.add_argument("--only", default="", help="only the cases with this in their name")
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    if unknown := set(options.groups) - set(names):
        parser.error(f"there is no group {unknown.pop()}")
    peers = ROOT / ".cache/peers"
    install_peers(peers)
    for group in GROUPS:
        cases = [case for case in group.cases if options.only in case.name]
        if group.name not in (options.groups or names) or not cases:
            continue
        print(f"\n{group.name}: {group.items:,} items {group.server}".rstrip() + "\n")
        _print_row(["Job", "Seconds", "Peer's seconds", "Ratio", "Goal", "CPU µs an item", "MB"])
        _print_row(["---"] * 7)
        with (
            tempfile.TemporaryDirectory() as folder,
            Server(f"--items {group.items} {group.server}", Path(folder), peers) as server,
        ):
            for case in cases:
                _print_row(_row(server, group, case, options.runs))
    if "screen" in (options.groups or names) and not options.only:
        print("\nscreen: 80x24\n\n| Measure | Result |\n| --- | --- |")
        with (
            tempfile.TemporaryDirectory() as folder,
            Server(f"--items {screen.ITEMS}", Path(folder), peers) as server,
        ):
            for row in screen.measure(server):
                _print_row(row)


if __name__ == "__main__":
    main()
