import gc
import os
import sys
import threading

from preprocess.cli.main import main

if __name__ == "__main__":
    status = main()
    if any(thread.name == "preprocess-device" for thread in threading.enumerate()):
        sys.stdout.flush()
        os._exit(status)  # shutting the interpreter down under a model that is still running would abort
    gc.freeze()  # or shutting down would search all of torch and transformers for garbage
    sys.exit(status)
