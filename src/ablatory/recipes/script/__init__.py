"""Any program as a run of one step."""
