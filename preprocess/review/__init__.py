"""``action=review``: a page on loopback for listening to clips and correcting them."""
