"""What a call should give, from its reference, and whether what it gave is close enough."""
