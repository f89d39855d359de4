"""`ablatory doctor`, and how its findings are shown."""

from argparse import ArgumentParser, Namespace

import ablatory
from ablatory.cli.console import print_result
from ablatory.files import Json


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "words", nargs="*", metavar="OVERRIDE", help="the run's, such as launcher=slurm"
    )
    parser.add_argument(
        "--connect", action="store_true", help="also ask Slurm's controller and W&B's server"
    )


def main(arguments: Namespace) -> int:

    options = {"connect": arguments.connect, "config_dir": arguments.config_dir}
    print_result(arguments, result := ablatory.doctor(*arguments.words, **options), show)
    return int(bool(result["problems"]))


def show(found: Json) -> None:
    cards = [f"{x['id']}: {x['name']}, {x['memory_mb'] / 1024:.0f} GiB" for x in found["cards"]]
    processor = [found["processor"], f"{found['cores']} cores, with a load of {found['load']}"]
    sections = {
        "device": [f"{found['device']}, in {found['precision']}", found["torch"]],
        "GPUs": cards or ["none that can be used"],
        "CPU": processor,
        "store": _store(found["store"]),
        "Slurm": _slurm(found["slurm"]),
        "W&B": [_wandb(found["wandb"])],
    }
    for heading, lines in sections.items():
        for place, line in enumerate(lines):
            print(f"{'' if place else heading:8}{line}")
    print()
    print(*(f"problem: {each}" for each in found["problems"]), sep="\n", end="")
    print("" if found["problems"] else "No problems found.")


def _store(store: Json | None) -> list[str]:
    if store is None:
        return ["cannot be opened"]
    locks = {True: ", and its locks work", False: ", and its locks do not work", None: ""}
    return [store["path"], f"{store['free_bytes'] / 1e9:,.1f} GB free{locks[store['locks']]}"]


def _slurm(slurm: Json) -> list[str]:
    if slurm["partitions"] is None:
        return ["installed; --connect asks the cluster" if slurm["installed"] else "not installed"]
    return [
        f"partition {x['name']}{' (default)' * x['default']}{', with GPUs' * x['has_gpus']}"
        for x in slurm["partitions"]
    ]


def _wandb(wandb: Json) -> str:
    account = "logged in" if wandb["logged_in"] else "not logged in"
    account += f" as {wandb['entity']}" if wandb["entity"] else ""
    project = wandb["project"] and f"project {wandb['project']}"
    return ", ".join(filter(None, [wandb["mode"], project, account]))
