"""The local searches of the built-in learners."""
