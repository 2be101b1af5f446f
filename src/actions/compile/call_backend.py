"""Calls a hook of the project's build backend (PEP 517), as pip would.

The arguments are a JSON file that describes the backend, the hook, and where its result goes: a
folder for the wheel or its metadata, or a file for the requirements.
"""

import importlib
import json
import os
import sys

with open(sys.argv[1], encoding="utf-8") as file:
    request = json.load(file)
hook, result = sys.argv[2:]
del sys.argv[1:], sys.path[0]
os.chdir(request["project"])
sys.path[:0] = map(os.path.abspath, request["path"])

module, _, attributes = request["backend"].partition(":")
backend = importlib.import_module(module)
for attribute in filter(None, attributes.split(".")):
    backend = getattr(backend, attribute)

settings = request["settings"] or None
if hook == "build_wheel":
    os.makedirs(result, exist_ok=True)
    backend.build_wheel(result, settings, None)
elif hook == "prepare_metadata_for_build_wheel":
    os.makedirs(result, exist_ok=True)
    if hasattr(backend, hook):
        backend.prepare_metadata_for_build_wheel(result, settings)
else:
    requirements = getattr(backend, hook)(settings) if hasattr(backend, hook) else []
    with open(result, "w", encoding="utf-8") as file:
        json.dump(list(requirements), file)
