"""From a transcript to its spoken words and their phones. The libraries are those of the ``text`` extra."""
