"""Types, argument checks and building blocks that the public functions share."""
