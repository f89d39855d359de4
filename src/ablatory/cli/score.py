"""`ablatory score`."""

import re
from argparse import ArgumentParser, Namespace

import ablatory
from ablatory.cli.console import print_result
from ablatory.cli.flags import add_read_flag, parse_systems
from ablatory.cli.study import show_table
from ablatory.errors import InputError


def add_arguments(parser: ArgumentParser) -> None:
    settings = "a metric's, such as metrics.rouge1.stem=true, or report.examples=N"
    parser.add_argument("words", nargs="*", metavar="SETTING", help=settings)
    parser.add_argument(
        "--src", metavar="FILE", help="the sources, for examples, lengths and metrics of your own"
    )
    parser.add_argument(
        "--ref", action="append", required=True, metavar="FILE", help="repeat for more references"
    )
    parser.add_argument(
        "--system",
        action="extend",
        nargs="+",
        required=True,
        metavar="NAME=FILE[,FILE…]",
        help="one file for each seed; the first system is the baseline",
    )
    parser.add_argument(
        "--metric",
        action="extend",
        nargs="+",
        help="bleu and chrf, or else chrf++, ter, rouge1, rouge2, rougeL, rougeLsum, or your own",
    )
    parser.add_argument("--lang", help="the references' language, which chooses the BLEU tokenizer")
    parser.add_argument(
        "--tokenize", help="a BLEU tokenizer of sacrebleu's; `none` for tokenised text"
    )
    parser.add_argument("--name", help="of the report's folder")
    add_read_flag(parser)


def main(arguments: Namespace) -> int:
    # --system and --metric take several words, so a setting may have landed among theirs.
    words = [*arguments.words, *arguments.system, *(arguments.metric or [])]
    is_setting = re.compile(r"report\.examples=|\+*metrics\.\w+\.[\w.]+=").match
    settings = [x for x in words if x in arguments.words or is_setting(x)]
    systems = parse_systems([word for word in arguments.system if word not in settings])
    options = {
        key: getattr(arguments, key)
        for key in ("lang", "tokenize", "name", "src", "read", "config_dir")
    }
    if metrics := [word for word in arguments.metric or [] if word not in settings]:
        options["metric"] = ",".join(metrics).split(",")
    overrides = [word for word in settings if not word.startswith("report.examples=")]
    for count in (word.partition("=")[2] for word in settings if word not in overrides):
        if not count.isdecimal():
            raise InputError(f"report.examples={count} is not valid: it should be 0 or more")
        options["examples"] = int(count)
    results = ablatory.score(arguments.ref, systems, *overrides, **options)
    print_result(arguments, results, show_table)
    return 0
