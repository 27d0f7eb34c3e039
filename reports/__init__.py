"""Finished runs and studies as tables and plots."""
