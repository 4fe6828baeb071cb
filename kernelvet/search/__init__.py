"""Drawing cases, shrinking failures, and replaying them."""
