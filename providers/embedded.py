"""The process that runs an embedded model. It ends with Piton, whose pipe is its stdin.

Apart from Piton, llama.cpp can neither write on the screen nor take the session down with it.
"""

import json
import os
import sys
from importlib import import_module


def serve() -> None:
    xllamacpp = import_module("xllamacpp")
    order = json.loads(sys.stdin.readline())
    answer = os.dup(1)
    os.dup2(2, 1)
    parameters = xllamacpp.CommonParams()
    parameters.model.path, parameters.n_ctx = order["path"], order["window"]
    parameters.api_keys = [order["key"]]  # or any program on the machine could use the port
    parameters.ui = parameters.endpoint_slots = parameters.warmup = False
    parameters.verbosity = 1  # errors
    parameters.cpuparams.n_threads = parameters.cpuparams_batch.n_threads = order["threads"]
    server = xllamacpp.Server(parameters)
    os.write(answer, f"{server.listening_address}\n".encode())
    sys.stdin.read()
    os._exit(0)


if __name__ == "__main__":
    serve()
