"""Print the accuracy boards, which give the manual's figures. `make accuracy` runs this."""

import argparse
from importlib import import_module

from boards.data import NoRealData

# Modules of bench/boards, in the order in which they run when none is named.
BOARDS = (
    "scoreboard",
    "noiseboard",
    "assayboard",
    "falsealarms",
    "experiments",
    "stability",
    "leading",
    "rivals",
    "reliability",
    "factorboard",
    "clusterboard",
    "typeboard",
    "planted",
    "splicing",
    "missing",
)


def run(name: str, trials: int | None, seed: int) -> None:
    """Print one board, or as much of it as the data at hand allow."""
    board = import_module(f"boards.{name}")
    if trials is None:
        trials = board.TRIALS
    print(f"## {name} (TRIALS={trials} SEED={seed})\n", flush=True)
    try:
        board.main(trials, seed)
    except NoRealData as reason:
        print(f"Skipped what needs real data: {reason}.\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("boards", nargs="*", default=BOARDS, help=", ".join(BOARDS))
    parser.add_argument("--trials", type=int, help="draws of each case; each board has a default")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    for name in arguments.boards:
        if name not in BOARDS:
            parser.error(f"there is no board {name!r}: choose from {', '.join(BOARDS)}")
    if arguments.trials is not None and arguments.trials < 1:
        parser.error("--trials must be at least 1")

    for name in arguments.boards:
        run(name, arguments.trials, arguments.seed)


if __name__ == "__main__":
    main()
