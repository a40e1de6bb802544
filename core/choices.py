"""Named choices that the command line needs before it has loaded anything heavy."""

from typing import Literal

Mode = Literal["plan", "default", "auto-edit", "auto", "yolo"]
MODES: dict[Mode, str] = {
    "plan": "only reads, until you approve a plan",
    "default": "asks before changes and commands",
    "auto-edit": "changes files unasked",
    "auto": "changes files, and runs commands in the jail, unasked",
    "yolo": "asks nothing",
}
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
