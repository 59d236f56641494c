"""The plan: which clips there are, which steps each still needs, and which process may do them."""
