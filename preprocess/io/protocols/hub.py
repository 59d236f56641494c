"""Reading files on the Hugging Face hub without spending its allowance of API calls."""

from huggingface_hub import HfFileSystem


class HubFiles(HfFileSystem):
    def isdir(self, path: str) -> bool:
        """The library asks this before each download, and lists the file's whole folder for the answer."""
        return False
