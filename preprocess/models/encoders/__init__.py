"""Networks that turn audio into frames or vectors."""
