"""The other end of `measuring.isolated`: MODULE FUNCTION ARGUMENTS RESULT_FILE."""

import importlib
import json
import sys
from pathlib import Path

if __name__ == "__main__":
    module, name, arguments, destination = sys.argv[1:]
    result = getattr(importlib.import_module(module), name)(*json.loads(arguments))
    Path(destination).write_text(json.dumps(result, default=lambda array: array.tolist()))
