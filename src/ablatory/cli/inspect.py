"""`ablatory inspect`, and how its findings are shown."""

from argparse import ArgumentParser, Namespace

import ablatory
from ablatory.cli.console import print_line, print_result, print_table, print_warnings
from ablatory.files import Json


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "run", metavar="RUN", help="an id, a unique prefix of it, or the run's folder"
    )
    parser.add_argument(
        "words", nargs="*", metavar="OVERRIDE", help="of `search` or `launcher`, or trainer=cpu"
    )
    parser.add_argument("--text", metavar="SENTENCE", help="your own input")
    parser.add_argument(
        "--line", type=int, metavar="N", help="a line of the test set; by default the first"
    )
    parser.add_argument(
        "--heads", action="store_true", help="mask each head, rank them, and prune in that order"
    )
    parser.add_argument(
        "--sentences", type=int, metavar="N", help="with --heads, use at most N of each split"
    )
    parser.add_argument("--name", help="of the folder in reports/")


def main(arguments: Namespace) -> int:

    keys = ("text", "line", "heads", "sentences", "name", "config_dir")
    options = {key: getattr(arguments, key) for key in keys}
    print_result(arguments, ablatory.inspect(arguments.run, *arguments.words, **options), show)
    return 0


def show(result: Json) -> None:
    from ablatory.recipes.seq2seq.inspection import head_cells  # `--help` must not wait for it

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
