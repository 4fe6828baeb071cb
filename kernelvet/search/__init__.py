"""The one search for faults, and what it does with a failure: confirm, shrink, explain, replay."""
