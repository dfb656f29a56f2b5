"""The child's side of `processes.Worker`: builds one object and serves calls to its methods."""

import os
import pickle
import pkgutil
import sys
import traceback


def serve(factory: str) -> None:
    # Libraries print, so replies get a descriptor of their own.
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    requests = sys.stdin.buffer
    arguments = pickle.load(requests)
    target = pkgutil.resolve_name(f"{__package__}.{factory}")(*arguments)
    while requests.peek(1):
        method, arguments = pickle.load(requests)
        pickle.dump(getattr(target, method)(*arguments), replies, pickle.HIGHEST_PROTOCOL)
        replies.flush()


if __name__ == "__main__":
    try:
        serve(sys.argv[1])
    except Exception:
        traceback.print_exc()
    # Some peers' threads would hold up an orderly exit for ever.
    os._exit(1)
