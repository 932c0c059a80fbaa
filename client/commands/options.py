"""Arguments that several commands share."""

from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from pcvae.terminal import option


class ListCommand(TyperCommand):
    """Reads `--facts-column A B` after the source as `--facts-column A --facts-column B`."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        switches = {name for p in self.params if getattr(p, "is_flag", False) for name in p.opts}
        spread, name, needs_value, has_source = [], "", False, False
        for word in args:
            if needs_value:
                needs_value = False
            elif word.startswith("--"):
                name, equals, _ = word.partition("=")
                needs_value = not equals and name not in switches
            elif has_source and name in ("--facts-column", "--ignore-column", "--allow-origin"):
                spread.append(name)
            else:
                has_source = True
            spread.append(word)
        return super().parse_args(ctx, spread)


def flag(name: str, meaning: str) -> Any:
    return typer.Option(name, help=meaning)


RunArgument = Annotated[
    str, typer.Argument(metavar="RUN", help="A run, a search, a checkpoint or an exported model.")
]
LastFlag = Annotated[bool, flag("--last", "The latest checkpoint, not the best.")]
DecodingOption = Annotated[
    list[str] | None, option("KEY=VALUE", "A decoding setting, such as candidates=1.", "--set")
]
DeviceOption = Annotated[str, option("NAME", "auto, cpu, cuda or cuda:N.")]
MacrosOption = Annotated[
    str | None, option("FILE", "Your macros and banned phrases; see `pcvae macros`.", "--macros")
]
SeedOption = Annotated[int | None, typer.Option(help="Makes the replies repeatable.")]
SplitOption = Annotated[str, typer.Option(help="train, validation or test.")]
