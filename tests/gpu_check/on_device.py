"""A pytest plugin that sends every call to the GPU, unless the test names a device itself."""

import functools
import inspect
import zlib

import tensord

from .machine import DEVICE


def pytest_addoption(parser):
    parser.addoption("--shard", default="1/1", metavar="I/N", help="run one of N parts of the ops")


def _on_device(method):
    @functools.wraps(method)
    def call(client, *arguments, **options):
        # A step runs where its program or pipeline does.
        if client._session.recorder.get() is None:
            options.setdefault("device", DEVICE)
        return method(client, *arguments, **options)

    return call


def pytest_configure():
    for name, method in inspect.getmembers(tensord.Client, inspect.isfunction):
        if name in ("compile", "pipeline") or "device" in inspect.signature(method).parameters:
            setattr(tensord.Client, name, _on_device(method))


def pytest_collection_modifyitems(config, items):
    """An op's tests stay together, since one that loses the GPU fails all that follow it."""
    shard, shards = map(int, config.getoption("shard").split("/"))

    def is_ours(item):
        parameters = item.callspec.params if hasattr(item, "callspec") else {}
        return zlib.crc32(parameters.get("op", item.name).encode()) % shards == shard - 1

    items[:] = filter(is_ours, items)
