"""How the benchmarks print a figure."""

import statistics


def spread(values, unit):
    return f"{statistics.median(values):6.2f}{unit} ({min(values):.2f} to {max(values):.2f})"
