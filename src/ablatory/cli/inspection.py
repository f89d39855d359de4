"""What `inspect` found, as a person reads it."""

from ablatory.cli.console import print_line, print_table, print_warnings
from ablatory.files import Json
from ablatory.reporting.inspection import head_cells


def show(result: Json) -> None:
    if sentence := result["sentence"]:
        for key in ("source", "output", "reference"):
            if sentence[key] is not None:
                print_line(f"{key.capitalize() + ':':<11}{sentence[key]}")
        print_warnings(sentence["warnings"])
        print_line(f"Page: {sentence['page']}")
    if heads := result["heads"]:
        print_table(head_cells.ranking(heads), numbers=(0, 2, 3, 4))
        print_line(head_cells.ranking_legend(heads), "dim")
        print_table(head_cells.pruning(heads), numbers=range(4))
        print_line(head_cells.pruning_legend(heads), "dim")
        print_line(f"{heads['metric']}: {heads['signature']}", "dim")
        print_line(f"Page, with figures beside it: {heads['page']}")
