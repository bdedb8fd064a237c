"""Results as typed records, and those records as tables and pages."""
