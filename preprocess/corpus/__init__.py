"""From whatever a user points at to one stream of ``Item`` records. Each format is a file in ``formats``."""
