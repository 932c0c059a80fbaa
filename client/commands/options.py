"""Arguments that several commands share."""

from typing import Annotated, Any

import typer

from pcvae.terminal import option


def flag(name: str, meaning: str) -> Any:
    return typer.Option(name, help=meaning)


RunArgument = Annotated[
    str, typer.Argument(metavar="RUN", help="A run, a search, a checkpoint or an exported model.")
]
LastFlag = Annotated[bool, flag("--last", "The latest checkpoint, not the best.")]
DecodingOption = Annotated[
    list[str] | None, option("KEY=VALUE", "A decoding setting, such as candidates=1.", "--set")
]
MacrosOption = Annotated[
    str | None, option("FILE", "Your macros and banned phrases; see `pcvae macros`.", "--macros")
]
SeedOption = Annotated[int | None, typer.Option(help="Makes the replies repeatable.")]
SplitOption = Annotated[str, typer.Option(help="train, validation or test.")]
