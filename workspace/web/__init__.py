"""Reaching the web: addresses, downloads, search services and a browser."""
