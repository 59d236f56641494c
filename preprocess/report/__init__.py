"""Looking at a finished directory: verify, the audit, and the page."""
