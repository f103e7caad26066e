"""Lets the commands that one process runs with --sandbox share their connections. Handshakes were a third of each."""

from functools import cache

from reconciler.cloud.transport import _Adapter


def shared_adapters():
    """Stands in for `_Adapter`."""
    kept = cache(_Adapter)
    return lambda tunnel: (kept if tunnel else _Adapter)(tunnel)
