"""Everything in ltui that is not the terminal. The documented entry point is `engine.api`."""

VERSION = "0.2.0"
