"""Knowing which files a call changed, and keeping every version that it replaced or made."""

from .tracker import Tracker

__all__ = ["Tracker"]
