"""Types and utilities that every other package may import. None of them imports torch or Ray."""
