"""What a run prints. Text from a corpus is never read as markup."""
