"""Options that several commands take."""

import argparse


def add_series_option(parser: argparse.ArgumentParser) -> None:
    """Declare ``--series``, whose value goes to `read_image`."""
    parser.add_argument(
        "--series",
        metavar="N",
        help="the series to read from a DICOM folder that has several; without it they are listed",
    )
