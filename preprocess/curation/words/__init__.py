"""What is said in a recording, word by word, and when."""
