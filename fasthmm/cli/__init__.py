"""The ``fasthmm`` command. Each subcommand has a file, and imports what is heavy only when run."""

from collections.abc import Callable

import typer

from fasthmm import __version__
from fasthmm.cli.chain import chain
from fasthmm.cli.evaluate import evaluate
from fasthmm.cli.explain import explain
from fasthmm.cli.plumbing import command, own_process
from fasthmm.cli.tag import tag
from fasthmm.cli.train import train

app = typer.Typer(
    name="fasthmm",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _print_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"fasthmm {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: bool = typer.Option(
        False, "--version", callback=_print_version, is_eager=True, help="Print the version."
    ),
) -> None:
    """Tag text with hidden Markov models, and analyse Markov chains."""


_COMMANDS: dict[str, Callable[..., None]] = {
    "tag": tag,
    "train": train,
    "eval": evaluate,
    "explain": explain,
    "chain": chain,
}
for _name, _function in _COMMANDS.items():
    app.command(_name)(command(_function))


def main() -> None:
    """Run the command line."""
    with own_process():
        app(prog_name="fasthmm")
