"""The multi-agent particle environments (MPE)."""
