"""What the benchmarks share: options, timing, memory and printing. Memory needs Linux."""

import argparse
import os
import platform
import re
import time
from importlib.metadata import version
from pathlib import Path

from tabulate import tabulate


def option_parser(description):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("pattern", nargs="?", default="", help="a regex for the names to run")
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies the large row counts")
    return parser


def matching(pattern, table):
    return {name: entry for name, entry in table.items() if re.search(pattern, name)}


def scaled(rows, scale):
    """Small row counts stay as they are, and large ones stay large enough to fit."""
    return max(round(rows * scale), min(rows, 5000))


def best_time(call, seconds, prepare=tuple, at_least=1):
    """The best time of `call(*prepare())`, repeated for about `seconds`, and its last result."""
    times, deadline = [], time.perf_counter() + seconds
    while len(times) < at_least or time.perf_counter() < deadline:
        result = None  # the last result must not count towards this run's memory
        arguments = prepare()
        start = time.perf_counter()
        result = call(*arguments)
        times.append(time.perf_counter() - start)
    return min(times), result


def _megabytes(field):
    return int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def reset_peak_memory():
    """Forget this process's peak so far, and return the megabytes that it holds now."""
    Path("/proc/self/clear_refs").write_text("5")
    return _megabytes("VmRSS")


def peak_memory():
    return _megabytes("VmHWM")


def duration(seconds):
    return f"{seconds:.2f} s" if seconds >= 0.9995 else f"{seconds * 1000:.3g} ms"


def judged(text, met):
    return text if met else f"**{text}**"


def print_table(rows):
    """A Markdown table of dicts, in which what misses its target is bold."""
    if rows:
        print(tabulate(rows, "keys", "github", disable_numparse=True), end="\n\n", flush=True)


def print_machine(*peers):
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    packages = ("irls", "numpy", "scipy", "pandas", *peers)
    print(
        f"{model[1] if model else platform.machine()}, {len(os.sched_getaffinity(0))} cores, "
        f"{memory:.0f} GB. Python {platform.python_version()}, "
        f"{', '.join(f'{name} {version(name)}' for name in packages)}. Bold misses its target."
    )
