"""The records that runs keep of their work, and the writers that add to them."""
