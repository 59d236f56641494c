import os
import sys
import threading

from preprocess.cli.main import main

if __name__ == "__main__":
    status = main()
    if any(thread.name == "preprocess-device" for thread in threading.enumerate()):
        sys.stdout.flush()
        os._exit(status)  # shutting the interpreter down under a model that is still running would abort
    sys.exit(status)
