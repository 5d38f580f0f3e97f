"""Keeps python3 busy in its parser, compiler, serialisers and regular expressions, under SIGALRM.

The argument is the CPU time to run for, in seconds."""
import argparse
import ast
import copy
import inspect
import json
import pickle
import re
import signal
import sys
import time


def plain(node):
    if isinstance(node, ast.AST):
        return dict(map(lambda field: (field[0], plain(field[1])), ast.iter_fields(node)))
    return list(map(plain, node)) if isinstance(node, list) else repr(node)


sources = [inspect.getsource(module) for module in (copy, json, argparse, ast, pickle)]
end = time.process_time() + float(sys.argv[1])
signal.setitimer(signal.ITIMER_REAL, 0.0005, 0.0005)
while time.process_time() < end:
    sources.append(sources.pop(0))
    tree = ast.parse(sources[-1])
    compile(tree, "module", "exec")
    data = pickle.loads(pickle.dumps(plain(tree)))
    sorted(re.findall(r"\w+", json.dumps(data)), key=str.lower)
signal.setitimer(signal.ITIMER_REAL, 0)
