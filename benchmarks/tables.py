"""A benchmark's results, in Markdown for the docs."""


def print_table(header: list[str], rows: list[list[str]]) -> None:
    for cells in (header, [":--", *["--:"] * (len(header) - 1)], *rows):
        print(f"| {' | '.join(cells)} |")
