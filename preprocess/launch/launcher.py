"""The base class of every launcher. ``launcher=NAME`` chooses the ``LAUNCHER`` of the module NAME in this package."""

from abc import ABC, abstractmethod
from typing import Any

from preprocess.display.progress import Progress
from preprocess.engine.result import Summary
from preprocess.engine.settings import LauncherSettings, Settings

OWN_SHARDS = (
    "device=cuda:all makes its own shards, and this run is already one of several, or would be submitted as such. Use "
    "device=cuda, with one task for each GPU."
)


class Launcher(LauncherSettings, ABC):
    """A frozen dataclass, whose fields are the ``launcher`` settings."""

    @abstractmethod
    def launch(self, settings: Settings, config: dict[str, Any], progress: Progress) -> Summary:
        """Carry out the run. Another process can build the same ``settings`` from ``config``."""
