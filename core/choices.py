"""Named choices that the command line needs before it has loaded anything heavy."""

from typing import Literal

Mode = Literal["plan", "default", "auto-edit", "auto", "yolo"]
Sandbox = Literal["bwrap", "docker", "none"]
OnAsk = Literal["park", "deny"]
Effort = Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"]
