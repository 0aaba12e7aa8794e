"""Must-link and cannot-link constraints on a finished hierarchy."""
