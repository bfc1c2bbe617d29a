"""What the subcommands' parsers share."""

import argparse
import enum
from collections.abc import Callable
from typing import Any, TypeAlias

Commands: TypeAlias = "argparse._SubParsersAction[Any]"
_ON_DASK = """\
The work is cut into parts by place. If a run stops, repeat the command and it does what is left.
An OUTPUT without a suffix becomes a folder of GeoParquet parts.
"""


def add_command(
    commands: Commands, name: str, run: Callable[..., None], description: str, *aliases: str
) -> argparse.ArgumentParser:
    """`run` gets the options that were given, so the defaults are the library's own.

    The first line of `description` stands in the list of commands.
    """
    parser = commands.add_parser(
        name,
        aliases=aliases,
        help=description.partition("\n")[0],
        description=description,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        argument_default=argparse.SUPPRESS,
    )
    parser.set_defaults(run=run)
    return parser


def add_dask_options(parser: argparse.ArgumentParser, part_size: str) -> None:
    add = parser.add_argument_group("on Dask", _ON_DASK).add_argument
    add("--workers", type=count, metavar="N", help="start N local processes of one thread each")
    add("--scheduler", metavar="ADDRESS", help="use your own cluster; it must see the same paths")
    add("--part-size", type=count, metavar="N", help=part_size)


def count(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError("give a whole number from 0")
    return int(text)


def choices(enumeration: type[enum.Enum]) -> list[str]:
    return [member.value for member in enumeration]
