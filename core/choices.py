"""Named choices that the command line needs before it has loaded anything heavy."""

from typing import Literal

Mode = Literal["plan", "default", "auto-edit", "auto", "yolo"]
Sandbox = Literal["bwrap", "docker", "none"]
OnAsk = Literal["park", "deny"]
Effort = Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"]
Theme = Literal[
    "catppuccin",
    "catppuccin-latte",
    "dark",
    "light",
    "tokyo-night",
    "tokyo-night-day",
    "dracula",
    "nord",
    "gruvbox",
    "gruvbox-light",
    "one-dark",
    "one-light",
    "solarized",
    "solarized-light",
    "mono",
]
Workflow = Literal["react", "team"]
