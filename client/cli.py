"""The `pcvae` command."""

from typing import Annotated

import typer

from client.commands.bench import bench
from client.commands.chat import chat
from client.commands.evaluate import evaluate
from client.commands.options import ListCommand
from client.commands.prepare import prepare
from client.commands.rank import rank
from client.commands.release import compare, threshold
from client.commands.reply import check, reply
from client.commands.score import score
from client.commands.serve import serve
from client.commands.stored import export, inspect, macros, plans
from cluster.train import train
from pcvae import __version__
from pcvae.terminal import new_app, run_app
from tune.search import tune
from tune.study import study

app = new_app("Train dialogue models that give specific, varied replies, and chat with them.")
app.command(cls=ListCommand)(prepare)
app.command()(train)
app.command()(tune)
app.command()(score)
app.command()(inspect)
app.command()(evaluate)
app.command()(compare)
app.command()(threshold)
app.command()(chat)
app.command()(reply)
app.command()(check)
app.command(cls=ListCommand)(serve)
app.command()(plans)
app.command()(macros)
app.command()(export)
app.command()(study)
app.command()(rank)
app.command()(bench)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"pcvae {__version__}")
        raise typer.Exit


_VERSION = typer.Option("--version", help="Print the version.", callback=_show_version)


@app.callback(no_args_is_help=True)
def options(version: Annotated[bool, _VERSION] = False) -> None:
    pass


def main() -> None:
    run_app(app)
