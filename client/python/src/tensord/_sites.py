"""Where in the caller's code a step was made, for errors that the server reports later."""

import sys
from types import CodeType

Site = tuple[CodeType, int]


def find_site() -> Site:
    frame = sys._getframe(3)
    while frame.f_back is not None and frame.f_globals.get("__package__") == __package__:
        frame = frame.f_back
    return frame.f_code, frame.f_lineno


def describe_site(site: Site) -> str:
    return f"{site[0].co_filename}:{site[1]}"
