"""Shell completion. The script that the shell loads runs `piton` again at each Tab."""

from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument
from typer.main import get_command

from ...core.errors import UsageError
from .common import command_help, commands
from .run import runner

if TYPE_CHECKING:
    from typer._click.shell_completion import ShellComplete

REQUEST_VARIABLE = "_PITON_COMPLETE"


@commands.command()
def completion(
    shell: Annotated[
        Literal["bash", "zsh", "fish"], Argument(metavar="SHELL", help="bash, zsh or fish.")
    ],
) -> None:
    """Print the script that completes commands and flags in a shell."""
    print(_completer(shell).source().strip())


def complete(request: str) -> int:
    """Answer a Tab. Typer knows one tree of commands, and a task's flags are in a second."""
    completer = _completer(request.removeprefix("complete_"))
    before, word = completer.get_completion_args()
    is_task = before[0] not in command_help() if before else word.startswith("-")
    if is_task:
        completer.cli = get_command(runner())
    print(completer.complete())
    return 0


def _completer(shell: str) -> "ShellComplete":
    from typer._completion_classes import BashComplete, FishComplete, ZshComplete

    kinds = {"bash": BashComplete, "zsh": ZshComplete, "fish": FishComplete}
    if shell not in kinds:
        raise UsageError(f"Unset {REQUEST_VARIABLE}: it is for the scripts of `piton completion`.")
    return kinds[shell](get_command(commands), {}, "piton", REQUEST_VARIABLE)
