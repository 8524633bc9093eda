"""A robot at 100 Hz on an overloaded server: `python -m benchmarks.overload`. Linux only."""

import argparse

from benchmarks.overload import cases, floods

PARTS = ["floods", *cases.CASES]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--seconds", type=float, default=40, help="measured under the floods")
    parser.add_argument("--rows", type=int, default=1, help="samples in each frame of the flood")
    parser.add_argument("--features", type=int, default=4096, help="of the large model")
    options = parser.parse_args()
    if "floods" in options.only:
        floods.report(options.seconds, options.rows)
    if names := [name for name in options.only if name in cases.CASES]:
        cases.report(names, options.features)


if __name__ == "__main__":
    main()
