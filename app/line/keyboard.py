import sys
import termios


def discard_typed_keys() -> None:
    """Keys pressed before a question was on the screen were meant for something else."""
    if sys.stdin.isatty():
        termios.tcflush(sys.stdin, termios.TCIFLUSH)
