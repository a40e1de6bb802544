"""Tools, resources and prompts from Model Context Protocol servers."""

from .servers import McpServers

__all__ = ["McpServers"]
