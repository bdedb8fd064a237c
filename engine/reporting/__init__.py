"""Results as one JSON-ready record, and that record as tables and pages."""
