"""Fuzzing throughput beside a hand-written Hypothesis test."""
