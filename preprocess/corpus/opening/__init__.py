"""From the path that a user gives to the format that reads it."""
