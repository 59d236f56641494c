"""Pure array functions. Nothing here reads settings or knows of files."""
