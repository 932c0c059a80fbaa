"""`pcvae inspect`."""

from typing import Annotated

import typer

from pcvae.terminal import JsonFlag


def inspect(
    folder: Annotated[
        str, typer.Argument(metavar="DIR", help="Prepared data, a run, a search or an export.")
    ],
    dump: Annotated[
        bool, typer.Option("--dump", help="Print each stored dialogue as a JSON line.")
    ] = False,
    json: JsonFlag = False,
) -> None:
    """Summarise prepared data or a run."""
    from client.data_summary import dump_data, show_data
    from client.run_summary import show_run
    from data_prep.dataset import PreparedData
    from data_prep.shards import MANIFEST
    from data_prep.storage import Location

    location = Location(folder)
    if dump:
        dump_data(PreparedData(location))
    elif any(c.name == MANIFEST or c.name.startswith("shards-") for c in location.children()):
        show_data(PreparedData(location), json)
    else:
        show_run(location, json)
