"""The conformance suite: vectors, their manifest, and the runner."""
