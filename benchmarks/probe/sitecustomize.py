"""With this folder on PYTHONPATH, each worker notes in `$GTB_PROBE` when it was running a model's code.

That is fitting, adapting and predicting, with the features that they ask for. Imports are not counted.
"""

import os
import sys
import threading
import time
from pathlib import Path
from traceback import walk_stack

_MODELS = str(Path("gtb_platform", "models"))


def _sample(log: Path, main: int) -> None:
    last = time.time()
    with log.open("a", buffering=1) as file:
        while True:
            time.sleep(0.02)
            files = [frame.f_code.co_filename for frame, _ in walk_stack(sys._current_frames().get(main))]
            first, last = last, time.time()
            if any(_MODELS in name for name in files) and "<frozen importlib._bootstrap>" not in files:
                print(first, last, file=file)


if "GTB_PROBE" in os.environ and "GTB_RUNTIME" in os.environ:
    _arguments = Path(os.environ["GTB_PROBE"]), threading.get_ident()
    threading.Thread(target=_sample, args=_arguments, daemon=True).start()
