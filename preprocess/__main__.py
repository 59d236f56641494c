import gc

from preprocess.cli.ending import run_and_exit
from preprocess.cli.huge_pages import restart_with_huge_pages


def _command() -> int:
    gc.disable()  # until the work begins, since imports make many objects and no garbage
    from preprocess.cli.main import main  # here, since Ctrl-C may come while it is imported

    return main()


if __name__ == "__main__":
    restart_with_huge_pages()
    run_and_exit(_command)
