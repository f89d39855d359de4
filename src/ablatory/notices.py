import sys


def say(text: str) -> None:
    """Tell the user something. Standard output is kept for results."""
    print(text, file=sys.stderr, flush=True)
