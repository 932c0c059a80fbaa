"""Arguments that several commands share."""

from typing import Annotated

import typer

RunArgument = Annotated[
    str, typer.Argument(metavar="RUN", help="A run, a search, a checkpoint or an exported model.")
]
LastFlag = Annotated[bool, typer.Option("--last", help="The latest checkpoint, not the best.")]
DecodingOption = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="A decoding setting, such as candidates=1."),
]
