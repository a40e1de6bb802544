"""Named choices that the command line needs before it has loaded anything heavy."""

from typing import Literal

Mode = Literal["default", "auto-edit", "yolo"]
OnAsk = Literal["park", "deny"]
