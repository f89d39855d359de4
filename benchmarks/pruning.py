"""What pruning saves on a sweep, and what it costs: `python benchmarks/pruning.py [NAME …]`.

The sweep runs, and then each trial that it pruned is resumed and trained to its end.
"""

import sys
from concurrent.futures import ProcessPoolExecutor
from typing import cast

from tables import print_table

import ablatory
from ablatory.analysis.documents import SweepSummary
from ablatory.analysis.ranking import distinct
from ablatory.files import Json
from ablatory.machine.cpu import cores
from ablatory.reports.sweep.page import confirmation


def finish(trial: Json) -> Json:
    return ablatory.train(*trial["overrides"], "launcher.threads=1", "logger=none")


if __name__ == "__main__":
    results = ablatory.sweep(*(sys.argv[1:] or ["lr_dropout"]))
    trials, pruned = (distinct(results["trials"], *x) for x in (["complete", "pruned"], ["pruned"]))
    metric = results["definition"]["objectives"][0]["name"]
    with ProcessPoolExecutor(cores()) as pool:
        scores = [run["valid"][metric] for run in pool.map(finish, pruned)]
    made = sum(each["updates"] or 0 for each in trials)
    planned = sum(each["planned_updates"] or 0 for each in trials)
    print(f"{made:,} of {planned:,} updates: {1 - made / planned:.1%} saved")
    print(f"The winner has {results['best']['value']:.2f}.")
    print(f"{confirmation(cast(SweepSummary, results))}\n" if results["confirmed"] else "")
    print_table(
        ["pruned trial", "at update", "score at its end"],
        [
            [str(trial["number"]), str(trial["updates"]), "failed" if x is None else f"{x:.2f}"]
            for trial, x in zip(pruned, scores, strict=True)
        ],
    )
