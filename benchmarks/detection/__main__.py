"""python -m benchmarks.detection --seeds 100 101 102"""

from __future__ import annotations

import argparse
import sys
import tempfile
from pathlib import Path

import pandas as pd

from benchmarks.detection.kinds import KINDS
from benchmarks.detection.trial import Trial


def main() -> None:
    parser = argparse.ArgumentParser(description=sys.modules[__package__].__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", required=True)
    parser.add_argument("--kinds", nargs="+", choices=[kind.name for kind in KINDS])
    parser.add_argument("--csv", type=Path, help="write every outcome to this file")
    parser.add_argument(
        "--checkpoints", action="store_true", help="compare a sample with real GX checkpoints"
    )
    options = parser.parse_args()
    kinds = [kind for kind in KINDS if kind.name in (options.kinds or [kind.name])]
    trials = (Trial(kind, seed) for seed in options.seeds for kind in kinds)
    if options.checkpoints:
        differing = []
        for trial in trials:
            with tempfile.TemporaryDirectory() as project:
                differing += trial.disagreements(Path(project), deliveries=7, faults=5)
        print(f"Real checkpoints differ on {sum(differing)} of {len(differing)} deliveries.")
        sys.exit(any(differing))
    outcomes = pd.DataFrame(outcome for trial in trials for outcome in trial.outcomes())
    if options.csv:
        outcomes.to_csv(options.csv, index=False)
    sys.exit(not report(outcomes))


def report(outcomes: pd.DataFrame) -> bool:
    """Print the measures and every case that went wrong. Returns whether the targets are met."""
    outcomes = outcomes.assign(alert=outcomes["status"] != "pass")
    clean, faults, after = (outcomes[outcomes["case"] == c] for c in ("clean", "fault", "recovery"))
    measures = [
        ("Clean deliveries with any alert", clean["alert"], clean["plain_alert"], 0, 0.01),
        ("Clean deliveries failed", clean["status"] == "fail", None, 0, 0.001),
        ("Faults caught", faults["alert"], faults["plain_alert"], 0.99, 1),
        ("Faults with the right diagnosis", faults["right"], None, 0.95, 1),
        (
            "First good delivery after ten bad ones is not failed",
            after["status"] != "fail",
            None,
            0.99,
            1,
        ),
        (
            "And raises no alert at all",
            ~after["alert"],
            ~after["plain_alert"],
            0.99,
            1,
        ),
    ]
    print("| Measure | Target | Standard suite | Plain rules |\n| --- | --- | --- | --- |")
    for name, ours, plain, low, high in measures:
        target = f"at least {low:.0%}" if low else f"at most {100 * high:g}%"
        figure = f"{ours.mean():.2%} ({ours.sum():,} of {len(ours):,})"
        print(
            f"| {name} | {target} | {figure} | {'' if plain is None else f'{plain.mean():.1%}'} |"
        )
    wrong = outcomes[~outcomes["right"]].replace({"diagnosis": {"": "(nothing)"}})
    print("\nWhat went wrong:")
    print(
        wrong.value_counts(
            ["case", "fault", "strength", "kind", "diagnosis"], sort=False
        ).to_string()
    )
    return all(low <= ours.mean() <= high for _, ours, _, low, high in measures)


if __name__ == "__main__":
    main()
