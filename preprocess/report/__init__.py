"""Looking at a finished directory: the audit, and the page that shows it."""
