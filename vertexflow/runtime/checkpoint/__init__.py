"""Saves a run between supersteps, and resumes it."""
