"""Ops and references made from what a team already has: PyTorch code, and an example call."""
