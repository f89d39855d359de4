"""Runs the steps that are ready, and shows how they are doing."""
