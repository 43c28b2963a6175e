"""Run in a child process: import the named modules, then wait to be told a command.

Importing is about a third of a short job, and can be done while the user is still drawing.
"""

import importlib
import json
import sys
from contextlib import suppress
from pathlib import Path

if __name__ == "__main__":
    # The launcher puts site-packages first, where pip may have put another version of ours.
    sys.path.insert(0, str(Path(__file__).parents[1]))
    from saakscope.cli import main

    for name in sys.argv[1:]:
        with suppress(ImportError):  # It may be installed by the time that it is needed.
            importlib.import_module(name)
    if command := sys.stdin.readline():
        importlib.invalidate_caches()
        sys.exit(main(json.loads(command)))
